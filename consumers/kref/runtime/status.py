"""What a replica is doing, in a word and a sentence."""

from collections.abc import Sequence

from kref.runtime.leader.election import Election
from kref.runtime.worker.supervisor import Supervisor
from kref.schemas.report import State, Status
from kref.schemas.settings import Settings
from kref.state.opening import stream_name


def status_of(
    settings: Settings, election: Election, workers: Sequence[Supervisor], number_field: str | None
) -> Status:
    frame, target = election.frame, settings.warmup_records
    state, detail = _state(settings, election, workers)
    return Status(
        state=state,
        detail=detail,
        stream=stream_name(settings),
        store=election.store_id,
        file=number_field is not None,
        number_field=number_field,
        guarded=settings.token is not None,
        frame=frame.id if frame else None,
        pinned=election.pinned,
        warmup_records=target if frame else min(election.leader.sampled, target),
        warmup_target=target,
    )


def _state(
    settings: Settings, election: Election, workers: Sequence[Supervisor]
) -> tuple[State, str]:
    frame, leader = election.frame, election.leader
    reasons = [election.waiting_for, *(worker.report.waiting_for for worker in workers)]
    if reason := next(filter(None, reasons), None):
        return "waiting", reason
    if not all(worker.started for worker in workers):
        return "starting", "The workers are starting."
    quota = next(filter(None, (worker.report.throttle for worker in workers)), None)
    problem = leader.problem or election.disagreement or quota
    if frame is None and problem:
        return "warming_up", problem
    if frame is None:
        return "warming_up", (
            f"Warming up with {leader.sampled:,} of {settings.warmup_records:,} records. The "
            f"first frame comes at most {settings.warmup_seconds:g} s after the first record."
        )
    if not frame.calibrated:
        return "calibrating", problem or (
            f"{frame.records:,} records are too few to tell anomalies from chance, so none are "
            f"flagged yet. {frame.doubt or ''}".rstrip()
        )
    return "running", problem or frame.doubt or f"Projecting under frame {frame.id}."
