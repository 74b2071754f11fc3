"""The parts of `kref explore`: filters, one round of exploration, its report and its plot."""
