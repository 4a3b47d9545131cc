"""The patches of ICON4Py. They belong to the icon layer."""

# The one that they were written for. pyproject.toml has the same.
RELEASE = "0.4.1"

DYCORE = "icon4py.model.atmosphere.dycore.solve_nonhydro"
DIFFUSION = "icon4py.model.atmosphere.diffusion.diffusion"
DRIVER = "icon4py.model.driver.driver"
TRACERS = "icon4py.model.atmosphere.tracer_advection.tracer_advection"
PHYSICS = "icon4py.model.atmosphere.subgrid_scale_physics.physics_driver.physics_driver"
PY2FGEN = "icon4py.tools.py2fgen._export"
MUPHYS = "icon4py.model.atmosphere.subgrid_scale_physics.muphys.component"
