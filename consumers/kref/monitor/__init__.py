"""What is learnt from summaries of the stream: its time, a sample, drift, incidents, when to refit.

Start at `coordinator`. Nothing here does I/O or reads a clock.
"""
