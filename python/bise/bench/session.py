"""What the measurements of one experiment share, and the record that they fill."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bise.bench import backends, checks, measure, provenance, rates, sampling
from bise.bench.backends import Choice
from bise.bench.reference import Reference
from bise.bench.request import Agenda
from bise.bench.setup import Site
from bise.parallel import world


class Session:
    def __init__(self, site: Site, agenda: Agenda) -> None:
        self.site, self.agenda = site, agenda
        self.floors = measure.Floors()
        self.arbiter = backends.choose([agenda.check_against])[0] if agenda.check_against else None
        self._stored = Reference(agenda.reference, site.facts).load() if agenda.reference else None
        self._storing = None
        if agenda.save_reference:
            self._storing = Reference(agenda.save_reference, site.facts)
            self._storing.others()
        self._load = provenance.Load()
        self._devices = list(dict.fromkeys(choice.device for choice in site.choices))
        # Before the cases fill the memory.
        with sampling.exclusively(agenda.lock):
            self._bandwidths = {device: device.copy_bandwidth() for device in self._devices}
            self._rates = {device: rates.arithmetic_rate(device) for device in self._devices}
        self.cases = {choice.name: self._case(choice) for choice in site.choices}
        """The record's entry for each backend."""
        self.whole_step_cases = {
            choice.name: self._case(choice) | {"mode": backends.WHOLE_STEP}
            for choice in site.choices
            if agenda.whole_step and choice.is_bise
        }

    def _case(self, choice: Choice) -> dict[str, Any]:
        return provenance.case_facts(self.site.facts) | {
            "backend": choice.name,
            "device": choice.device.kind,
            "copy_bandwidth": self._bandwidths[choice.device],
            "arithmetic_rate": self._rates[choice.device],
            "estimated_memory_bytes": self.site.prepared.memory.case_bytes,
            "results": [],
        }

    def limits(self, usual: checks.Tolerances) -> checks.Tolerances:
        """The user's tolerance replaces those of all fields but the ones that must be equal."""
        given = self.agenda.tolerance
        return usual if given is None else {name: limit and given for name, limit in usual.items()}

    def judge(
        self,
        subject: str,
        states: Mapping[str, checks.Fields],
        arbiters: Sequence[checks.Witness],
        tolerances: checks.Tolerances,
        stored_tolerances: checks.Tolerances,
    ) -> dict[str, checks.Check]:
        """Check each backend's fields, and keep those of the first that is not wrong to store."""
        tolerances, stored_tolerances = self.limits(tolerances), self.limits(stored_tolerances)
        stored = self._stored.witnesses(subject, stored_tolerances) if self._stored else []
        verdicts = checks.judge(states, [*arbiters, *stored], tolerances)
        trusted = [name for name in states if verdicts[name]["status"] != "wrong"]
        if self._storing:
            self._storing.put(subject, states[trusted[0]] if trusted else {})
        return verdicts

    def save_reference(self) -> None:
        if self._storing and world.current().rank == 0:
            self._storing.save()

    @contextlib.contextmanager
    def timing(self) -> Iterator[None]:
        with sampling.exclusively(self.agenda.lock), self._load.watching():
            yield

    def record(self) -> dict[str, Any]:
        modes = self.cases, self.whole_step_cases
        cases = [mode[name] for name in self.cases for mode in modes if name in mode]
        return provenance.of_run(self._devices, self._load) | {"cases": cases}
