"""The crate bise-trace. This module is not public."""
