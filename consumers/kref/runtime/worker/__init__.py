"""A worker: reads a source, sends points, stores summaries and commits offsets."""
