"""Options from an ICON namelist, through ICON4Py's own mapping.

That mapping expects every entry, as in the namelist that ICON writes out. What a file leaves out is
filled in from ICON's defaults, and listed.
"""

import dataclasses
import functools
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import bise
from bise import errors
from bise.experiments import configs, shell, text
from bise.experiments import namelist_syntax as syntax
from bise.experiments.experiment import LEVELS, Experiment
from bise.experiments.options import SHARED, SUBSTEPS, Options, Value

_LARGEST = 8 * 2**20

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
# Where ICON4Py's defaults, which version 1 of experiment files takes, are not ICON's.
_ICONS_DEFAULTS = {"divdamp_order": 4, "nudge_zone_width": 8, "lsq_high_ord": 3}
_PER_DOMAIN = ("num_lev", "damp_height", "rayleigh_coeff", "lhdiff_smag_w", "lsmag_3d")
_DURATION = re.compile(
    r"P(?:(\d{1,9})D)?T(?:(\d{1,9})H)?(?:(\d{1,9})M)?(?:(\d{1,9}(?:\.\d*)?)S)?", re.ASCII | re.I
)


def applied(experiment: Experiment, path: Path, overridden: Collection[str]) -> Experiment:
    """`experiment` with the namelist's options.

    Those named in `overridden` may be left to the shell, and no default is listed for them.
    """
    entries = _Entries(path, text.read(path, _LARGEST), overridden)
    configs.require_precision(configs.precision_in_force())
    levels = entries.whole("run_nml", "num_lev", "levels", experiment.levels, LEVELS)
    substeps = entries.whole(
        "nonhydrostatic_nml", "ndyn_substeps", "substeps", Options.substeps, SUBSTEPS
    )
    taken = {"num_lev": levels, "ndyn_substeps": substeps}
    known = _DEFAULTS | (_ICONS_DEFAULTS if experiment.version > 1 else {})
    sections = {
        section: _section(section, entries, taken, known)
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
        prepare_advection=entries.take("run_nml", "ltransport", "prepare_advection", False),
        moist=experiment.options.moist,
    )
    if not entries.used:
        raise bise.BiseError(f"{path} sets no option of ICON's dycore, diffusion or vertical grid")
    defaulted = tuple(f"{name} = {value}" for name, value in sorted(entries.defaulted.items()))
    return dataclasses.replace(experiment, levels=levels, options=options, defaulted=defaulted)


class _Entries:
    """The namelist's values, each checked against its default when it is taken.

    `option` is the name in an experiment of what an entry sets.
    """

    def __init__(self, path: Path, source: str, overridden: Collection[str]) -> None:
        self._path, self._overridden = path, overridden
        self._source = re.sub("[\xa0\udca0]", " ", source)  # No-break spaces, also of Latin-1.
        with errors.reworded(f"{path} is too large for a namelist", ValueError):
            groups = syntax.groups(self._source)
        if not groups:
            raise bise.BiseError(f"{path} has no namelist group, such as &nonhydrostatic_nml ... /")
        self._variables = shell.Variables(self._source, ((each.start, each.end) for each in groups))
        self._groups: dict[str, list[syntax.Group]] = {}
        for group in groups:
            self._groups.setdefault(group.name, []).append(group)
        self.used = False
        self.defaulted: dict[str, str] = {}

    def error(self, group: str, name: str, fault: str) -> Exception:
        return bise.BiseError(f"{self._path}: '{name}' in &{group} {fault}")

    def find(self, group: str, name: str, option: str) -> syntax.Constant | None:
        try:
            found = [self._value(each, name) for each in self._groups.get(group, ())]
        except ValueError as error:
            if not (isinstance(error, syntax.Unresolved) and option.lower() in self._overridden):
                raise self.error(group, name, str(error)) from None
            self.used = True
            return None
        values = [value for value in found if value is not None]
        if any(value != values[0] for value in values):
            raise self.error(group, name, "is given twice, with different values")
        self.used |= bool(values)
        return values[0] if values else None

    def take(self, group: str, name: str, option: str, default: Any) -> Any:
        if (value := self.find(group, name, option)) is None:
            plain = configs.plain(default)
            shown = f".{plain}.".upper() if isinstance(plain, bool) else str(plain)
            self.note_default(group, name, option, shown)
            return default
        try:
            return configs.converted(value, default)
        except ValueError as error:
            raise self.error(group, name, f"is {value!r:.80}, but must be {error}") from None

    def whole(self, group: str, name: str, option: str, default: int, allowed: range) -> int:
        if (value := self.take(group, name, option, default)) not in allowed:
            raise self.error(group, name, f"is {value}, not from {allowed[0]} to {allowed[-1]}")
        return int(value)

    def note_default(self, group: str, name: str, option: str, shown: str) -> None:
        if option.lower() not in self._overridden:
            self.defaulted[f"{group}.{name}"] = shown

    def _value(self, group: syntax.Group, name: str) -> syntax.Constant | None:
        """As in Fortran, the group's last word on it holds."""
        if group.fault:
            line = self._source.count("\n", 0, group.start) + 1
            raise bise.BiseError(
                f"{self._path}: cannot read the namelist group &{group.name} at line {line} "
                f"({group.fault})"
            )
        for entry in reversed(group.entries.get(name, ())):
            expand = functools.partial(self._variables.expanded, position=group.start)
            value = syntax.first_value(entry, expand, is_array=name in _PER_DOMAIN)
            if value is not None:
                if name != "num_lev" and syntax.may_have_decimal_comma(entry):
                    raise syntax.several(entry)
                return value
        return None


@dataclasses.dataclass(frozen=True)
class _Lookup:
    """Subscripts as ICON4Py's mapping does: by group, then by name."""

    take: Any
    path: tuple[str, ...] = ()

    def __getitem__(self, key: str) -> Any:
        return self.take(*self.path, key) if self.path else _Lookup(self.take, (key,))


def _section(
    section: str, entries: _Entries, taken: dict[str, int], known: dict[str, Any]
) -> dict[str, Value]:
    config_class, defaults = configs.class_of(section), configs.defaults(section)
    fields = dict(_FIELDS)
    if section in ("dycore", "diffusion"):
        from icon4py.model.common.config.options import ConfigOption

        for field, option in ConfigOption.iter_from_config_class(config_class):
            if option.icon_equivalent:
                fields[option.icon_equivalent.name] = field

    def take(group: str, name: str) -> Any:
        if name in taken:
            return taken[name]
        field = fields.get(name, name)
        if name not in known and field not in defaults:
            raise entries.error(group, name, "is new in this ICON4Py, and Bise has no default")
        default = known[name] if name in known else defaults[field]
        if name in _ICONS_DEFAULTS:  # It may be one of a few choices.
            default = configs.converted(configs.plain(default), defaults[field])
        return entries.take(group, name, field, default)

    refusal = f"ICON4Py refuses the namelist's {section}"
    with errors.reworded(refusal, NotImplementedError, ValueError):
        config = config_class.from_fortran_dict(_Lookup(take))
    names = [name for name in vars(config) if name in defaults or name in SHARED]
    return {name.lower(): configs.plain(getattr(config, name)) for name in names if name[0] != "_"}


def _wave(entries: _Entries) -> dict[str, Value]:
    """ICON4Py takes these as they come, so none is listed as missing."""
    group, defaults = "nh_testcase_nml", configs.defaults("initial_state")
    wave = {
        field: entries.take(group, name, field, defaults[field])
        for name, field in configs.class_of("initial_state").fortran_name_map.items()
        if entries.find(group, name, field) is not None
    }
    steady = str(entries.find(group, "nh_test_name", "baroclinic_amplitude")).strip() == "jabw_s"
    return wave | ({"baroclinic_amplitude": 0.0} if steady else {})


def _time_step(entries: _Entries) -> float | None:
    if duration := str(entries.find("run_nml", "modeltimestep", "time_step") or "").strip():
        if (parts := _DURATION.fullmatch(duration)) is None:
            raise entries.error(
                "run_nml", "modeltimestep", f"is '{duration:.80}', not like 'PT10S'"
            )
        days, hours, minutes, seconds = (float(part or 0) for part in parts.groups())
        name, step = "modeltimestep", 3600 * (24 * days + hours) + 60 * minutes + seconds
    elif entries.find("run_nml", "dtime", "time_step") is not None:
        name, step = "dtime", entries.take("run_nml", "dtime", "time_step", 0.0)
    else:
        entries.note_default("run_nml", "dtime", "time_step", "the experiment's")
        return None
    if step <= 0:
        raise entries.error("run_nml", name, "must be above 0")
    return step
