"""Decoding, sources, sinks, the pipeline and the worker."""
