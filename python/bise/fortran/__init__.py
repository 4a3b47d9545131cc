"""ICON4Py's granules called from Fortran, through the bindings that ICON uses.

`measure.py` is the entry. `arguments.py` puts a case into ICON's form, `build.py` compiles the
program in `host/` against freshly generated bindings, and `probe.py` runs inside that program.
"""
