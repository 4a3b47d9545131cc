"""Runs ICON4Py's driver on the namelists in this folder for ten days, and draws the wave.

    bise run -- python ten_days.py R2B4.nc --backend gpu --picture wave.png

The command `icon4py-driver` writes either every time step or nothing, which for this run is about
200 GB. This script puts a recorder in place of its writer, and prints each day's total mass.
"""

import argparse
import dataclasses
import datetime
import math
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from icon4py.model.common import model_backends, model_options
from icon4py.model.common.decomposition import definitions as decomposition
from icon4py.model.common.grid import geometry_attributes as geometry
from icon4py.model.common.metrics import metrics_attributes as metrics
from icon4py.model.driver import config as driver_config
from icon4py.model.driver import driver, driver_io, driver_utils

DAY = datetime.timedelta(days=1)


@dataclasses.dataclass
class Wave:
    """By day from 0, and by cell."""

    longitude: np.ndarray
    latitude: np.ndarray
    mass: np.ndarray
    drift: np.ndarray
    pressure: np.ndarray
    temperature: np.ndarray


class Recorder:
    """What the driver asks of an `IOMonitor`. It is offered the start, and then each step's end."""

    def __init__(self, steps_a_day: int) -> None:
        self.days: list[dict[str, np.ndarray]] = []
        self._steps_a_day, self._step = steps_a_day, 0

    def captures_next_store(self) -> bool:
        return self._step % self._steps_a_day == 0

    def store(self, state: dict[str, Any], _date: datetime.datetime) -> None:
        if self.captures_next_store():
            names = ("air_density", "pressure", "temperature")
            self.days.append({name: np.array(state[name]) for name in names})
        self._step += 1

    def report_timings(self) -> None:
        pass

    def close(self) -> None:
        pass


def simulate(grid: Path, backend_name: str, days: int) -> Wave:
    backend = model_options.customize_backend(None, model_backends.BACKENDS[backend_name])
    print(f"backend: {getattr(backend, 'name', 'embedded')}")
    process = decomposition.SingleNodeProcessProperties()
    config = driver_config.read_experiment_config_from_fortran(Path(__file__).parent)
    recorder = Recorder(DAY // config.driver.dtime)
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch.object(driver_io, "create_io_monitor", return_value=recorder),
    ):
        run = {
            "end_of_simulation": config.driver.start_of_simulation + days * DAY,
            "enable_output": True,
            "output_path": Path(scratch) / "unused",
        }
        config = config.with_overrides(driver=run)
        allocator = model_backends.get_allocator(backend)
        manager = driver_utils.create_grid_manager(grid, config.vertical_grid, allocator, process)
        _, model = driver.run_driver(
            config=config, grid_manager=manager, process_props=process, backend=backend
        )

    fields = model.static_field_factories
    area = fields.geometry.get(geometry.CELL_AREA).asnumpy()
    volume = area[:, np.newaxis] * fields.metrics.get(metrics.DDQZ_Z_FULL).asnumpy()
    densities = [day["air_density"] for day in recorder.days]
    mass = np.array([math.fsum((density * volume).flat) for density in densities])
    # Summed apart, since the change is below the last digit of the total.
    change = [math.fsum(((density - densities[0]) * volume).flat) for density in densities]
    return Wave(
        longitude=np.degrees(fields.geometry.get(geometry.CELL_LON).asnumpy()) % 360,
        latitude=np.degrees(fields.geometry.get(geometry.CELL_LAT).asnumpy()),
        mass=mass,
        drift=change / mass[0],
        pressure=np.array([day["pressure"][:, -1] for day in recorder.days]),
        temperature=np.array([day["temperature"][:, -1] for day in recorder.days]),
    )


def draw(wave: Wave, picture: Path) -> None:
    """The last day and the one two days before, on the lowest level of the northern hemisphere."""
    from matplotlib.figure import Figure

    last = len(wave.mass) - 1
    days = sorted({max(last - 2, 0), last})
    figure = Figure(figsize=(11, 2.1 * len(days) + 0.8), layout="constrained")
    panels = figure.subplots(len(days), 2, sharex=True, sharey=True, squeeze=False)
    quantities = [
        ("Pressure", "hPa", wave.pressure / 100, "viridis"),
        ("Temperature", "K", wave.temperature, "RdYlBu_r"),
    ]
    for column, (name, unit, values, colours) in zip(panels.T, quantities, strict=True):
        levels = np.arange(values[days].min() // 5 * 5, values[days].max() + 5, 5)
        for panel, day in zip(column, days, strict=True):
            filled = panel.tricontourf(
                wave.longitude, wave.latitude, values[day], levels=levels, cmap=colours
            )
            panel.set(xlim=(45, 315), ylim=(10, 80), title=f"{name} on the lowest level, day {day}")
        column[-1].set_xlabel("degrees east")
        figure.colorbar(filled, ax=column, label=unit)
    figure.supylabel("degrees north", fontsize="medium")
    figure.savefig(picture, dpi=90)


def report(wave: Wave) -> None:
    print("day        total mass, kg  relative drift  lowest pressure, hPa")
    for day, pressure in enumerate(wave.pressure):
        print(
            f"{day:3} {wave.mass[day]:21.15e} {wave.drift[day]:15.1e} {pressure.min() / 100:21.1f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Ten days of the Jablonowski-Williamson wave.")
    parser.add_argument("grid", type=Path, help="a global ICON grid file")
    parser.add_argument("--backend", default="cpu", choices=model_backends.BACKENDS)
    parser.add_argument("--days", type=int, default=10)
    parser.add_argument("--picture", type=Path, help="where to draw the wave")
    options = parser.parse_args()
    result = simulate(options.grid, options.backend, options.days)
    report(result)
    if options.picture:
        draw(result, options.picture)
