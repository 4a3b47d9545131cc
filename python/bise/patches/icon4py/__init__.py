"""The patches of ICON4Py. They belong to the icon layer."""

# The one that they were written for. pyproject.toml has the same.
RELEASE = "0.4.1"

DYCORE = "icon4py.model.atmosphere.dycore.solve_nonhydro"
DIFFUSION = "icon4py.model.atmosphere.diffusion.diffusion"
