"""Experiments: from a TOML file and a grid to the state that ICON4Py's granules start from."""
