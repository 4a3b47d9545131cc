"""A pytest plugin that stands in for modules that ICON4Py's stencil tests import but never use."""

import os
import sys

from bise.patches.icon4py import imports

# The fixtures import the driver's settings, and so the dycore, which imports only in float64.
_SETTINGS = "icon4py.model.driver.config"

sys.modules.update(imports.stand_ins())
if os.environ.get("FLOAT_PRECISION", "double").lower() != "double":
    sys.modules[_SETTINGS] = imports.Absent(_SETTINGS)
