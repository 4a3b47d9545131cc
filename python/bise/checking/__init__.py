"""Finds a wrong number: `bise.cross_check`, `bise replay`, and each field's verdict."""
