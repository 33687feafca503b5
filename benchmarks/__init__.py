"""This library beside its peers: `python -m benchmarks`."""
