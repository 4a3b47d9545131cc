"""`bise.benchmark` and `bise.trace` for any callable, and `bise run`'s watch on a script."""
