"""Selects programs and their variants by name, by pattern, or by the name that they once had."""

import dataclasses
import difflib
import fnmatch
import re
from collections.abc import Collection, Mapping, Sequence

import bise

# The numbers are those of the stencils in ICON's `solve_nonhydro` that each program combines.
OLD_NAMES = {
    "dy_1_to_13_predictor": "compute_perturbed_quantities_and_interpolation",
    "dy_1_to_13_corrector": "compute_interpolation_and_nonhydro_buoy",
    "dy_15_to_28_predictor": "compute_rho_theta_pgrad_and_update_vn",
    "dy_15_to_28_corrector": "apply_divergence_damping_and_update_vn",
    "dy_39_to_60": "vertically_implicit_solver_at_predictor_step",
    "dy_41_to_60": "vertically_implicit_solver_at_corrector_step",
}

_SEPARATOR = re.compile(r",(?![^\[]*\])")  # A comma outside brackets.
_WITH_FLAGS = re.compile(r"(.*)\[([^\[\]]*=[^\[\]]*)\]")


@dataclasses.dataclass(frozen=True)
class Pattern:
    text: str
    name: str
    flags: frozenset[str]
    """Each as `flag=value`, in lower case."""

    def programs(self, known: Collection[str], *, listed: bool = True) -> list[str]:
        """Those of `known` that it names; there is at least one."""
        name = OLD_NAMES.get(self.name, self.name)
        if name == "all":
            glob = "*"
        elif name in map(str.lower, known) or re.search(r"[*?\[]", name):
            glob = name
        else:
            glob = f"*{name}*"
        found = [each for each in known if name and fnmatch.fnmatchcase(each.lower(), glob)]
        if not found:
            near = difflib.get_close_matches(name, [*known, *OLD_NAMES], n=1)
            hint = f"; did you mean {near[0]}?" if near else ""
            if listed:
                hint = f" in this time step, which calls {', '.join(sorted(known))}"
            raise bise.BiseError(f"no program matches '{self.text}'{hint}")
        return found

    def admits(self, flags: Mapping[str, object]) -> bool:
        return self.flags <= {f"{flag}={value}".lower() for flag, value in flags.items()}


def parse(texts: Sequence[str]) -> list[Pattern]:
    return [_parse(part.strip()) for text in texts for part in _SEPARATOR.split(text)]


def _parse(text: str) -> Pattern:
    plain = "".join(text.lower().split())
    if parts := _WITH_FLAGS.fullmatch(plain):
        return Pattern(text, parts[1] or "all", frozenset(parts[2].split(",")))
    return Pattern(text, plain, frozenset())
