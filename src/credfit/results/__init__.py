"""Labelled, immutable views of what a run found."""
