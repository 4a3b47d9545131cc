"""`bise screen`: times many programs against their floors, to find those that Bise compiles badly.

`capturing` takes calls down, and `alone` serves `bise bench`, `explain` and `tune` with them. Those
two need GT4Py. The other modules store and replay calls without it.
"""
