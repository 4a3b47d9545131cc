"""The patches of GT4Py. They belong to the core layer."""
