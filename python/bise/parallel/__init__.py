"""Runs the granules on several MPI ranks, with ICON4Py's decomposition and GHEX's exchanges.

`world` and `placement` import nothing heavy. `halos` imports ICON4Py and GHEX.
"""
