"""ICON4Py's dynamical core and diffusion on a baroclinic wave: set-up, measurement and report.

`wave` and `case` are the model, and import ICON4Py. `run` is the sequence behind `bise bench`.
"""
