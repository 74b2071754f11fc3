"""The size of 30 days of incidents, the time of their routes, and what examples cost a worker."""

import itertools
import tempfile
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np
from fastapi.testclient import TestClient

from kref.api.app import create_app
from kref.cli.simulate import web_traffic
from kref.monitor.examples import Case
from kref.pipeline.examples import draw_examples
from kref.pipeline.fitting import fit_records
from kref.pipeline.pipeline import Pipeline
from kref.pipeline.summarise import Selection, summarise
from kref.records.batch import Batch
from kref.records.messages import PartitionBatch
from kref.records.policy import FieldPolicy
from kref.runtime.history import History
from kref.schemas.incident import Chart, Examples
from kref.schemas.settings import Settings
from kref.schemas.stored.incidents import Details
from kref.state.incidents import Archive, read_index
from kref.state.opening import open_store
from kref.state.store import Change
from tests.support.incidents import incident
from tests.support.servers import RedisServer

SETTINGS = Settings(nominal=("http.status",), placement="corners", axes="even")
ROUTES = "", "?state=open", "?limit=1000", "/LAST", "/LAST/records"


def least(call, times=5):
    """CPU milliseconds."""
    spans = []
    for _ in range(times):
        began = time.process_time()
        call()
        spans.append(time.process_time() - began)
    return 1000 * min(spans)


def examples():
    """Prints their cost in a checkpoint of a quarter of a second, and returns a full set."""
    values = list(map(msgspec.json.encode, itertools.islice(web_traffic(1e6), 25_000)))
    pipeline, random = Pipeline(SETTINGS), np.random.default_rng(0)

    def selections(count):
        parts = (
            PartitionBatch(None, range(at, end := min(at + 5000, count)), values[at:end])
            for at in range(0, count, 5000)
        )
        return [Selection.whole(pipeline.process(Batch([part], [""]))) for part in parts]

    sample = selections(2000)[0].processed.decoded.records(range(2000))
    pipeline.use(fit_records(sample, SETTINGS))
    for count in 250, 25_000:
        done = selections(count)
        work = least(lambda n=count: summarise(selections(n), 60, random))
        drawing = least(lambda d=done: draw_examples(d, [], lambda _, n, __: min(n, 6), random))
        print(f"{4 * count:,} records a second: {drawing:.1f} ms beside {work:.1f} ms")
    drawn = draw_examples(done, [], lambda draw, *_: 1500 * (draw == "usual"), random)["usual"]
    return Examples(records=drawn[:1000], normal=drawn[1000:1250], before=drawn[1250:])


def fill(store, count, kept):
    """Every one has all the records, points and chart that it may."""
    archive, policy = Archive(store, SETTINGS, 0), FieldPolicy(SETTINGS).digest
    series = dict.fromkeys(["observed", "expected", "low", "high"], [0.1234] * 200)
    chart = Chart(slice={}, step=1000, times=[2**40] * 200, **series)
    points = [example.point for example in kept.records[:8]]
    details = Details(chart, [], Case(incident(1), kept).traits(), 1000)
    for id in range(1, count + 1):
        archive.put(incident(id, ongoing=id == count, points=points), details, 0, policy)
        # The records of earlier ones would only be dropped again.
        if id > count - 500:
            archive.put_examples(id, kept)
        if id % 50 == 0:
            store.apply(Change(put=archive.changes(0)))


def main():
    kept = examples()
    print("store, incidents, with records, MiB, then ms for /v1/incidents", *ROUTES[1:], sep="; ")
    with tempfile.TemporaryDirectory() as folder, RedisServer(Path(folder)) as redis:
        for url, count in itertools.product((None, redis.url), (300, 3000)):
            settings = Settings(redis=url, state_dir=folder, stream=str(count))
            with closing(open_store(settings)) as store:
                fill(store, count, kept)
                index, history = read_index(store), History(store, SETTINGS)
                service = SimpleNamespace(settings=settings, incidents=history, frames=None)
                client = TestClient(create_app(service, None), "http://localhost")
                paths = (f"/v1/incidents{r}".replace("LAST", str(count)) for r in ROUTES)
                times = [least(lambda p=p, c=client: c.get(p).raise_for_status()) for p in paths]
            size = sum(each.size + each.records_size for each in index) / 2**20
            whole = sum(each.records_size > 0 for each in index)
            figures = (f"{figure:.0f}" for figure in (size, *times))
            print("Redis" if url else "SQLite", len(index), whole, *figures, sep="; ")


if __name__ == "__main__":
    main()
