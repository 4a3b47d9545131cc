"""Measures an experiment's case and reports on it. `run` is the sequence behind `bise bench`."""
