"""The keeper: one replica at a time folds the journal, measures quality and refits."""
