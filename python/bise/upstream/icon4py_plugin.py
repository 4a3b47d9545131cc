"""A pytest plugin that lets ICON4Py's tests import without its input and output libraries."""

import sys

from bise.bench import imports

sys.modules.update(imports.stand_ins())
