"""The patches of ICON4Py. They belong to the icon layer."""
