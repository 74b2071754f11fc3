"""The mathematics: no I/O, clock or global state."""
