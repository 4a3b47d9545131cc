"""Runs the granules on several MPI ranks, with ICON4Py's decomposition and GHEX's exchanges.

`buffers` imports GT4Py, and `halos` ICON4Py and GHEX too. The others import nothing heavy.
"""
