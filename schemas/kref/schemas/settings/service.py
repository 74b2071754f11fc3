"""Where a service keeps its state, and how much of the machine it uses."""

from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr

from kref.schemas.settings.group import Group


class ServiceSettings(Group):
    """State, workers and the live feed."""

    redis: SecretStr | None = None
    """A redis://, rediss:// or redis+sentinel:// URL. Replicas that share it share one map."""
    redis_cluster: bool = False
    """The Redis URL names a node of a Redis Cluster."""
    state_dir: Path = Path(".kref")
    """Where state is kept when there is no Redis."""
    stream: str | None = Field(None, min_length=1, max_length=249)
    """The name that state is kept under. By default it is the output prefix, or `http`."""
    frame: Path | None = None
    """A frame from `kref fit` to start from, with no warm-up, if the state has none yet."""
    workers: int = Field(1, ge=1, le=256)
    """How many worker processes to run."""
    feed_rate: int = Field(2000, ge=0)
    """The most points a second on the live feed. Above that it samples."""
    feed_history_mb: float = Field(8, gt=0, le=512)
    """How much of the live feed is kept for viewers who come later, in MiB."""
    stall_seconds: float = Field(60, ge=2)
    """A worker that is silent for this long fails /healthz."""
    log_format: Literal["auto", "text", "json"] = "auto"
    """`auto` is text at a terminal and JSON elsewhere."""
