"""What is learnt from summaries of the stream: totals, a sample, drift, incidents, when to refit.

Nothing here does I/O or reads a clock, so a file replay and a service learn in the same way.
"""
