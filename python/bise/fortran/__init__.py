"""ICON4Py's granules called from Fortran, through the bindings that ICON uses.

`arguments.py` puts a case into ICON's form, `build.py` compiles the program in `host/` against
freshly generated bindings, and `probe.py` runs inside it. `bise.bench.via_fortran` times it.
"""
