"""What a replica is doing, in a word and a sentence."""

from collections.abc import Sequence

from kref.runtime.leader.keeper import Keeper
from kref.runtime.worker.supervisor import Supervisor
from kref.schemas.report import State, Status
from kref.schemas.settings import Settings
from kref.state.opening import stream_name


def status_of(
    settings: Settings, keeper: Keeper, workers: Sequence[Supervisor], file: bool
) -> Status:
    frame, target = keeper.frame, settings.warmup_records
    state, detail = _state(settings, keeper, workers)
    return Status(
        state=state,
        detail=detail,
        stream=stream_name(settings),
        file=file,
        frame=frame.id if frame else None,
        pinned=keeper.pinned,
        warmup_records=target if frame else min(keeper.bulletin.sampled, target),
        warmup_target=target,
    )


def _state(settings: Settings, keeper: Keeper, workers: Sequence[Supervisor]) -> tuple[State, str]:
    frame, bulletin = keeper.frame, keeper.bulletin
    reasons = [keeper.waiting_for, *(worker.report.waiting_for for worker in workers)]
    if reason := next(filter(None, reasons), None):
        return "waiting", reason
    if not all(worker.started for worker in workers):
        return "starting", "The workers are starting."
    if frame is None and bulletin.problem:
        return "warming_up", bulletin.problem
    if frame is None:
        return "warming_up", (
            f"Warming up with {bulletin.sampled:,} of {settings.warmup_records:,} records. The "
            f"first frame comes at most {settings.warmup_seconds:g} s after the first record."
        )
    if not frame.calibrated:
        return "calibrating", (
            f"Calibrating: {frame.records:,} records are too few to tell anomalies from chance, "
            "so none are flagged yet."
        )
    return "running", bulletin.problem or f"Projecting under frame {frame.id}."
