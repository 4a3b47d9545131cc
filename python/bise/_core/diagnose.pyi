"""The crate bise-diagnose. This module is not public."""
