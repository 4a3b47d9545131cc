"""The crate bise-perf. This module is not public."""
