"""Time credfit beside its peers: ``python -m benchmarks --help``."""
