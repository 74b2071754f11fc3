"""Made-up incidents, and the entries that the policy makes of them."""

from kref.monitor.notification_policy import NotificationPolicy
from kref.monitor.watermark import Watermark
from kref.schemas.report import Incident
from kref.schemas.stored.incidents import OutboxHead


def incident(id, **changes):
    usual = {"start": 100 * id, "end": 100 * id + 50, "ongoing": True, "kind": "rate"}
    usual |= {"title": f"trouble {id}", "slice": {"region": "eu"}, "fields": {"status": 9}}
    usual |= {"observed": 0.08, "expected": 0.01, "count": 9, "peak": 0, "points": []}
    return Incident(id=id, **usual | changes)


class Teller:
    """`teller(now, *incidents)` gives the entries of one step."""

    def __init__(self, head=None):
        self.head, self.watermark = head or OutboxHead(1, 0, {}, [], None, ""), Watermark()
        self._notifications = NotificationPolicy(self.head, "orders", "https://kref.example.com")

    def __call__(self, now, *incidents):
        return self._notifications.step([(i, i.slice) for i in incidents], self.watermark, now)
