"""The leader: one replica at a time drives the coordinator, and stores what it learns."""
