"""Exact chains for sources and the population that they are drawn from."""
