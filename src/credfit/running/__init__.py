"""Time limits, progress and workers."""
