"""Options from an ICON namelist, through ICON4Py's own mapping.

That mapping expects every entry, as in the namelist that ICON writes out. What a file leaves out is
filled in from ICON4Py's defaults, and listed.
"""

import contextlib
import dataclasses
import io
import re
import warnings
from pathlib import Path
from typing import Any

import bise
from bise.bench.imports import icon4py_extra
from bise.experiments import configs, text
from bise.experiments.experiment import LEVELS, Experiment
from bise.experiments.options import SHARED, SUBSTEPS, Options, Value

# The options behind the entries that ICON4Py maps in code, where it does not say which they are.
_FIELDS = {
    "max_lay_thckn": "maximal_layer_thickness",
    "htop_thcknlimit": "top_height_limit_for_maximal_layer_thickness",
    "min_lay_thckn": "lowest_layer_thickness",
    "top_height": "model_top_height",
    "stretch_fac": "stretch_factor",
    "damp_height": "rayleigh_damping_height",
    "decay_scale_1": "SLEVE_decay_scale_1",
    "decay_scale_2": "SLEVE_decay_scale_2",
    "decay_exp": "SLEVE_decay_exponent",
    "divavg_cntrwgt": "divergence_averaging_central_cell_weight",
    "rbf_vec_kern_c": "rbf_kernel_cell",
    "rbf_vec_kern_e": "rbf_kernel_edge",
    "rbf_vec_kern_v": "rbf_kernel_vertex",
    "nudge_max_coeff": "max_nudging_coefficient",
}
# ICON's own, for the entries that ICON4Py converts.
_DEFAULTS = {"init_mode": 2, "nudge_max_coeff": 0.02}
_PER_DOMAIN = ("num_lev", "damp_height", "rayleigh_coeff", "lhdiff_smag_w", "lsmag_3d")
_NEXT_GROUP = re.compile(r"[ \t]*(?=[&$](?!end\b)[a-z])", re.IGNORECASE)
_LATER_GROUP = re.compile(f"^{_NEXT_GROUP.pattern}", re.IGNORECASE | re.MULTILINE)
# A group ends at the first `/` or `&end` outside strings and comments, before the next one opens.
_GROUP = re.compile(
    r"""[&$]\w+(?:'[^']*'|"[^"]*"|[!#].*|\$(?!end\b)|[^/'"&$])*+(?:/(?![\w$.])|[&$]end\b)""",
    re.IGNORECASE,
)
_DURATION = re.compile(r"PT(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d*)?)S)?", re.ASCII | re.IGNORECASE)


def applied(experiment: Experiment, path: Path, overridden: Options) -> Experiment:
    """`experiment` with the namelist's options. No default is listed for those in `overridden`."""
    configs.require_precision(configs.precision_in_force())
    entries = _Entries(path, _parse(path))
    levels = entries.whole("run_nml", "num_lev", experiment.levels, LEVELS)
    substeps = entries.whole("nonhydrostatic_nml", "ndyn_substeps", Options.substeps, SUBSTEPS)
    known = _DEFAULTS | {"num_lev": levels, "ndyn_substeps": substeps}
    sections = {
        section: _section(section, entries, known, overridden)
        for section in ("dycore", "diffusion", "vertical", "metrics", "interpolation")
    }
    nudging = "max_nudging_coefficient"
    sections["dycore"][nudging] = sections["interpolation"][nudging]
    for key, others in SHARED.items():
        for other in others:
            del sections[other][key]
    options = Options(
        **sections,
        initial_state={**experiment.options.initial_state, **_wave(entries)},
        time_step=_time_step(entries) or experiment.options.time_step,
        substeps=substeps,
        second_order_divdamp_factor=experiment.options.second_order_divdamp_factor,
        prepare_advection=entries.take("run_nml", "ltransport", False),
    )
    if not entries.used:
        raise bise.BiseError(f"{path} sets no option of ICON's dycore, diffusion or vertical grid")
    defaulted = tuple(f"{name} = {value}" for name, value in sorted(entries.defaulted.items()))
    return dataclasses.replace(experiment, levels=levels, options=options, defaulted=defaulted)


def _parse(path: Path) -> list[tuple[str, Any]]:
    with icon4py_extra():
        import f90nml

    parser = f90nml.Parser()
    parser.global_start_index = 1
    # Fortran skips what stands outside a group, where the parser would trip over a lone quote.
    source = text.read(path).replace("\xa0", " ")
    groups: list[tuple[str, Any]] = []
    end = 0
    while opening := _NEXT_GROUP.match(source, end) or _LATER_GROUP.search(source, end):
        group = _GROUP.match(source, opening.end())
        try:
            # The parser prints when it fails, and only warns when it drops values.
            with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="error"):
                if group is None:
                    raise ValueError(
                        "it is not closed by '/', or has a path or a word outside quotes"
                    )
                groups += parser.reads(group[0] + "\n").items()
        except Exception as error:  # It raises all kinds.
            line = source.count("\n", 0, opening.end()) + 1
            raise bise.BiseError(
                f"{path}: cannot read the namelist group at line {line} ({str(error) or 'syntax'})"
            ) from error
        end = group.end()
    if not groups:
        raise bise.BiseError(f"{path} has no namelist group, such as &nonhydrostatic_nml ... /")
    return groups


class _Entries:
    """The namelist's values, each checked against its default when it is taken."""

    def __init__(self, path: Path, groups: list[tuple[str, Any]]) -> None:
        self._path, self._groups = path, groups
        self.used = False
        self.defaulted: dict[str, str] = {}

    def error(self, group: str, name: str, fault: str) -> Exception:
        return bise.BiseError(f"{self._path}: '{name}' in &{group} {fault}")

    def find(self, group: str, name: str) -> Any:
        values = [each[name] for title, each in self._groups if title == group and name in each]
        if any(value != values[0] for value in values):
            raise self.error(group, name, "is given twice, with different values")
        value = values[0] if values else None
        if isinstance(value, list) and len(value) > 1:
            halves = name != "num_lev" and [type(each) for each in value] == [int, int]
            if name not in _PER_DOMAIN or halves:
                raise self.error(group, name, f"is {value}; give one value, with a decimal point")
        value = value[0] if isinstance(value, list) and value else value
        self.used |= value is not None
        return value

    def take(self, group: str, name: str, default: Any, *, listed: bool = True) -> Any:
        if (value := self.find(group, name)) is None:
            if listed:
                plain = configs.plain(default)
                shown = f".{plain}.".upper() if isinstance(plain, bool) else str(plain)
                self.defaulted[f"{group}.{name}"] = shown
            return default
        try:
            return configs.converted(value, default)
        except ValueError as error:
            raise self.error(group, name, f"is {value!r}, but must be {error}") from None

    def whole(self, group: str, name: str, default: int, allowed: range) -> int:
        if (value := self.take(group, name, default)) not in allowed:
            raise self.error(group, name, f"is {value}, not from {allowed[0]} to {allowed[-1]}")
        return int(value)


@dataclasses.dataclass(frozen=True)
class _Lookup:
    """Subscripts as ICON4Py's mapping does: by group, then by name."""

    take: Any
    path: tuple[str, ...] = ()

    def __getitem__(self, key: str) -> Any:
        return self.take(*self.path, key) if self.path else _Lookup(self.take, (key,))


def _section(
    section: str, entries: _Entries, known: dict[str, Any], overridden: Options
) -> dict[str, Value]:
    config_class, defaults = configs.class_of(section), configs.defaults(section)
    fields = dict(_FIELDS)
    if section in ("dycore", "diffusion"):
        from icon4py.model.common.config.options import ConfigOption

        for field, option in ConfigOption.iter_from_config_class(config_class):
            if option.icon_equivalent:
                fields[option.icon_equivalent.name] = field

    def take(group: str, name: str) -> Any:
        field = fields.get(name, name)
        if name not in known and field not in defaults:
            raise entries.error(group, name, "is new in this ICON4Py, and Bise has no default")
        listed = field.lower() not in getattr(overridden, "dycore" if field in SHARED else section)
        default = known[name] if name in known else defaults[field]
        return entries.take(group, name, default, listed=listed)

    try:
        config = config_class.from_fortran_dict(_Lookup(take))
    except (NotImplementedError, ValueError) as error:
        raise bise.BiseError(f"ICON4Py refuses the namelist's {section}: {error}") from error
    names = [name for name in vars(config) if name in defaults or name in SHARED]
    return {name.lower(): configs.plain(getattr(config, name)) for name in names if name[0] != "_"}


def _wave(entries: _Entries) -> dict[str, Value]:
    """ICON4Py takes these as they come, so none is listed as missing."""
    group, defaults = "nh_testcase_nml", configs.defaults("initial_state")
    wave = {
        field: entries.take(group, name, defaults[field])
        for name, field in configs.class_of("initial_state").fortran_name_map.items()
        if entries.find(group, name) is not None
    }
    steady = str(entries.find(group, "nh_test_name")).strip() == "jabw_s"
    return wave | ({"baroclinic_amplitude": 0.0} if steady else {})


def _time_step(entries: _Entries) -> float | None:
    if duration := str(entries.find("run_nml", "modeltimestep") or "").strip():
        if (parts := _DURATION.fullmatch(duration)) is None:
            raise entries.error("run_nml", "modeltimestep", f"is '{duration}', not like 'PT10S'")
        hours, minutes, seconds = (float(part or 0) for part in parts.groups())
        name, step = "modeltimestep", 3600 * hours + 60 * minutes + seconds
    elif entries.find("run_nml", "dtime") is not None:
        name, step = "dtime", entries.take("run_nml", "dtime", 0.0)
    else:
        entries.defaulted["run_nml.dtime"] = "the experiment's"
        return None
    if step <= 0:
        raise entries.error("run_nml", name, "must be above 0")
    return step
