"""All that Bise changes in GT4Py and ICON4Py, or takes from their internals."""
