"""From messages to points and summaries, and from a sample to a frame."""
