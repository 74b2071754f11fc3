"""Errors that users read. Each says where, what was expected, what came and what to do."""


class KrefError(Exception):
    """Something the user can fix. Commands print the message, with no traceback, and exit 1."""


class SettingsError(KrefError):
    """A setting is wrong, or settings contradict each other. Commands exit 2."""


class NewerFormat(KrefError):
    """A later release wrote it. It is not damaged, and must be left as it is."""


class NotFound(KrefError):
    """What was asked for is not kept."""


class TooLarge(KrefError):
    """A request holds more than one may. Nothing was taken from it."""


class Unavailable(KrefError):
    """A broker, store or registry is out of reach or refuses for now. Trying again is safe."""


class Conflict(KrefError):
    """A sound request that another change has overtaken."""
