"""The base of every group of settings."""

from pydantic import BaseModel, ConfigDict


class Group(BaseModel):
    """A setting `state_dir` is also the flag `--state-dir` and the variable `KREF_STATE_DIR`.

    The docstring under each setting is its help text. A tuple is a repeatable flag, and a dict is
    a repeatable `KEY=VALUE` flag.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
        defer_build=True,
    )
