"""The parts of `kref explore`: filters, one round of exploration, and three ways to show it."""
