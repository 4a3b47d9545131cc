"""Finds a wrong number: `bise.cross_check` and `bise replay`."""
