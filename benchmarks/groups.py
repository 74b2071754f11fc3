"""How well kref judges records within their kinds and entities, with default settings.

python -m benchmarks.groups [--only kinds|fleet|entities]
"""

import argparse
import re
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.playback import play, run_of
from kref.monitor.coordinator import Coordinator
from kref.pipeline.fitting import fit_records, moved
from kref.pipeline.pipeline import Pipeline
from kref.pipeline.summarise import Selection, offer, summarise
from kref.projection.projector import Projector
from kref.records.batch import Batch
from kref.records.columns import Columns
from kref.schemas.frame import decode_frame, encode_frame
from kref.schemas.settings import Settings

START = 1_780_000_000
WORDS = [first + second for first in "bcdfghjklm" for second in "aeiou"]


def kinds():
    print("30 kinds of 5 numbers, the rarest 0.3%. From record 10,000 on, 20 of each are wild.")
    row("kinds are", "wild caught", "in the worst kind", "normal flagged", "frames")
    for named in True, False:
        random = np.random.default_rng(0)
        weights = 0.89 ** np.arange(30)
        kind = random.choice(30, 30_000, p=weights / weights.sum())
        sizes, spreads = 10 ** random.uniform(0, 4, (30, 5)), random.uniform(0.05, 0.4, (30, 5))
        noise = random.normal(size=(len(kind), 5))
        later = np.arange(len(kind)) >= 10_000
        wild = np.array(
            [random.choice(np.flatnonzero(later & (kind == k)), 20, False) for k in range(30)]
        )
        noise[wild, random.integers(5, size=wild.shape)] = 10
        values = (sizes[kind] * np.exp(spreads[kind] * noise)).round(3).tolist()
        records = [
            {"payload": {f"{WORDS[k]}_{name}": x for name, x in zip(WORDS, numbers, strict=False)}}
            | ({"type": WORDS[k]} if named else {})
            for k, numbers in zip(kind.tolist(), values, strict=True)
        ]
        played = play([run_of(records)], Settings())
        caught, normal = played.flags[wild], np.delete(played.flags, wild.ravel())
        figures = f"{caught.mean():.1%}", f"{caught.mean(axis=1).min():.0%}", f"{normal.mean():.2%}"
        row("named by a field" if named else "not named", *figures, len(played.replayed.history))


def fleet():
    print(
        "30 pumps of 3 models with a daily cycle, every 5 minutes for 2 days; 3 faults of 2 hours"
    )
    row("a message holds", "fault flagged", "right field first", "others flagged", "frames")
    random, ticks, pumps = np.random.default_rng(1), 576, 30
    model = np.arange(pumps) % 3
    day = np.sin(2 * np.pi * np.arange(ticks) / 288)[:, None]
    demand = 1 + np.array([0.4, 0.25, 0.05])[model] * day

    def measured(sizes, noise):
        own = np.array(sizes)[model] * random.lognormal(0, 0.15, pumps)
        return own * random.lognormal(0, noise, (ticks, pumps))

    flow, power = measured([20, 150, 900], 0.08) * demand, measured([2, 11, 70], 0.05) * demand
    heat = measured([40, 55, 70], 0.02)
    faulty = np.full((ticks, pumps), "", object)
    for name, values, tick, pump, factor in (
        ("power_kw", power, 380, 0, 5),  # As much as the next model draws.
        ("litres_total", flow, 440, 1, 10),
        ("bearing_temp", heat, 520, 2, 1.3),
    ):
        values[tick : tick + 24, pump] *= factor
        faulty[tick : tick + 24, pump] = name
    metrics = {
        "power_kw": power,
        "litres_total": (300 * flow).cumsum(axis=0).round(),
        "bearing_temp": heat,
    }
    layouts = {
        "every metric": [list(metrics)],
        "a subsystem": [["power_kw", "bearing_temp"], ["litres_total"]],
        "one metric": [[name] for name in metrics],
    }
    for title, layout in layouts.items():
        records, blamed = [], []
        for tick, pump in np.ndindex(ticks, pumps):
            about = {
                "ts": START + 300 * tick + 10 * pump,
                "unit": f"p{pump}",
                "model": WORDS[model[pump]],
            }
            for names in layout:
                fields = {name: round(float(metrics[name][tick, pump]), 3) for name in names}
                if title == "one metric":
                    fields = {"value": fields[names[0]]}
                records.append(about | fields | ({"name": names[0]} if len(layout) > 1 else {}))
                fault = faulty[tick, pump] if faulty[tick, pump] in names else ""
                blamed.append("value" if fault and title == "one metric" else fault)
        played = play([run_of(records)], Settings())
        at_fault = np.flatnonzero(blamed)
        right = [
            (why := played.points[at].why) and why[0].field.startswith(blamed[at])
            for at in at_fault
        ]
        figures = played.flags[at_fault].mean(), np.mean(list(map(bool, right)))
        others = f"{np.delete(played.flags, at_fault).mean():.2%}"
        row(title, *(f"{share:.1%}" for share in figures), others, len(played.replayed.history))


def entities():
    print("Devices of 20 numbers each. A worker's CPU time is beside the same with --by none.")
    row(
        "devices",
        "with a scale",
        "worker, ×",
        "worker, MB",
        "frame, MB",
        "fit, s",
        "load, s",
        "refit moves",
    )
    for count, rounds in (10_000, 8), (200_000, 1):
        coordinator, batches = learn(count, rounds)
        coordinator.refitter.requested = "a steady refit"
        fit, settings = coordinator.step(0).fit, Settings()
        fitting, frame = timed(
            partial(fit_records, fit.records, settings, fit.previous, fit.learnt)
        )
        data = encode_frame(frame)
        loading, _ = timed(partial(load, data))
        plain = encode_frame(fit_records(fit.records, Settings(by=["none"])))
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            ratio, peak = pool.submit(work, data, plain, batches).result()
        figures = (
            f"{ratio:.2f}",
            f"{peak:.0f}",
            f"{len(data) / 1e6:.1f}",
            f"{fitting:.1f}",
            f"{loading:.2f}",
        )
        move = moved(fit.previous, frame, fit.records)["kref"]
        row(f"{count:,}", f"{len(frame.groups.members):,}", *figures, f"{move:.1%}")


def learn(count, rounds):
    """A leader and a worker on a fleet that reports every minute; and the last batches."""
    settings, random = Settings(), np.random.default_rng(2)
    sizes = random.lognormal(3, 1, (count, 20))
    pipeline, coordinator, parts = Pipeline(settings), Coordinator(settings), []
    for first in range(0, count * rounds, 2000):
        devices = np.arange(first, first + 2000) % count
        values = (sizes[devices] * random.lognormal(0, 0.1, (2000, 20))).round(2).tolist()
        records = [
            {"ts": START + 60 * (first + at) // count, "device_id": f"d{device}"}
            | dict(zip(WORDS, numbers, strict=False))
            for at, (device, numbers) in enumerate(zip(devices.tolist(), values, strict=True))
        ]
        parts = [*parts[-4:], run_of(records, first)]
        selections = [Selection.whole(pipeline.process(Batch(parts[-1:], [""])))]
        size = round(2000 * coordinator.refitter.pace.rate)
        coordinator.absorb(
            summarise(selections, size, random) if first else offer(selections, random), 0
        )
        if fit := coordinator.step(0).fit:
            frame = fit_records(fit.records, settings, fit.previous, fit.learnt)
            coordinator.fitted(fit, frame)
            pipeline.use(frame)
    return coordinator, parts


def load(data):
    frame = decode_frame(data, "the frame")
    Projector(frame).project(Columns.of([dict.fromkeys(frame.kinds, 1)], frame.kinds))


def work(grouped, plain, parts):
    """In a process of its own: the ratio of CPU times, and the peak memory in MB."""
    random, pipelines = np.random.default_rng(0), [Pipeline(Settings()), Pipeline(Settings())]
    for pipeline, data in zip(pipelines, (grouped, plain), strict=True):
        pipeline.use(decode_frame(data, "the frame"))

    def checkpoint(pipeline):
        selections = [Selection.whole(pipeline.process(Batch([part], [""]))) for part in parts]
        msgspec.json.encode(summarise(selections, 250, random, 60_000))

    with threadpool_limits(1):
        seconds = np.min(
            [[timed(partial(checkpoint, p))[0] for p in pipelines] for _ in range(7)], axis=0
        )
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return seconds[0] / seconds[1], int(peak) / 1024


def timed(action):
    start = time.process_time()
    result = action()
    return time.process_time() - start, result


def row(*cells):
    print("".join(f"{cell!s:19}" for cell in cells).rstrip(), flush=True)


def main():
    parts = {"kinds": kinds, "fleet": fleet, "entities": entities}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    with threadpool_limits(1):
        for name in [only] if only else parts:
            parts[name]()
            print()


if __name__ == "__main__":
    main()
