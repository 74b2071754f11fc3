"""The history of incidents, as any replica reads it."""

from collections.abc import Callable
from itertools import islice

from msgspec.structs import asdict

from kref.monitor import redaction
from kref.records.policy import FieldPolicy
from kref.schemas.errors import NotFound
from kref.schemas.incident import Examples, IncidentDetail
from kref.schemas.report import Incident
from kref.schemas.settings import Settings
from kref.schemas.stored.incidents import Listing
from kref.state import requests
from kref.state.incidents import read_details, read_examples, read_incidents, read_index
from kref.state.store import Store


class History:
    """After the field policy changes, it is applied here to what the leader has yet to rewrite."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._policy = store, FieldPolicy(settings)

    def find(
        self, wanted: Callable[[Listing], bool], limit: int
    ) -> tuple[list[Incident], int | None]:
        """The newest that are wanted, and if there are more, the id that they all come before."""
        listings = list(islice(filter(wanted, read_index(self._store)), limit + 1))
        return self._shown(listings[:limit]), listings[-2].id if len(listings) > limit else None

    def get(self, id: int) -> IncidentDetail:
        listing, incident = self._one(id)
        details = redaction.redacted_details(read_details(self._store, id), self._policy)
        records = details.records if listing.records_size else 0
        return IncidentDetail(
            **asdict(incident), chart=details.chart, traits=details.traits, records=records
        )

    def records(self, id: int) -> Examples:
        listing, _ = self._one(id)
        examples = read_examples(self._store, id)
        if listing.policy == self._policy.digest:
            return examples
        return redaction.redacted_examples(examples, self._policy)

    def accept(self, id: int, accepted: bool) -> IncidentDetail:
        """Have the leader take it as normal, or take that back. To ask again changes nothing."""
        if (self._one(id)[1].resolution == "accepted") != accepted:
            requests.VERDICTS.ask(self._store, f"{id} {int(accepted)}")
        return self.get(id)

    def _one(self, id: int) -> tuple[Listing, Incident]:
        listings = [listing for listing in read_index(self._store) if listing.id == id]
        if not (found := self._shown(listings)):
            raise NotFound(f"There is no incident {id}. /v1/incidents lists those kept.")
        return listings[0], found[0]

    def _shown(self, listings: list[Listing]) -> list[Incident]:
        stale = {listing.id for listing in listings if listing.policy != self._policy.digest}
        shown = (
            redaction.redacted(each, read_details(self._store, each.id), self._policy)
            if each.id in stale
            else each
            for each in read_incidents(self._store, [listing.id for listing in listings])
        )
        return list(filter(None, shown))
