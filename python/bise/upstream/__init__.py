"""Runs the tests of ICON4Py and GT4Py on Bise, from checkouts that stay unmodified."""
