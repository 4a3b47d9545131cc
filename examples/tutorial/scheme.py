"""A toy cloud scheme: vapour condenses until no air is oversaturated, and cloud turns into rain."""

import gt4py.next as gtx
import numpy as np
from gt4py.next import exp, maximum, minimum

import bise

Cell = gtx.Dimension("Cell")
K = gtx.Dimension("K", gtx.DimensionKind.VERTICAL)
Air = gtx.Field[gtx.Dims[Cell, K], float]


@gtx.field_operator(backend=bise.cpu)
def condense(t: Air, vapour: Air, cloud: Air) -> tuple[Air, Air, Air, Air]:
    saturated = 0.0038 * exp(0.07 * (t - 273.15))
    excess = 0.25 * maximum(vapour - saturated, 0.0)
    return t + 2500.0 * excess, vapour - excess, cloud + excess, excess


@gtx.field_operator(backend=bise.cpu)
def rain_out(cloud: Air, rain: Air, seconds: float) -> tuple[Air, Air]:
    rate = 1e30 * ((2.4e-12 * cloud) ** 0.3333333333333333) ** 6.0
    fallen = minimum(1e-7 * seconds * rate, cloud)
    return cloud - fallen, rain + fallen


class Clouds:
    def __init__(self, cells: int = 5000, levels: int = 40) -> None:
        random = np.random.default_rng(0)

        def air(least: float, most: float) -> Air:
            values = random.uniform(least, most, (cells, levels))
            return gtx.as_field([Cell, K], values, allocator=bise.cpu)

        self.t, self.vapour, self.cloud = air(270, 290), air(0, 0.012), air(1e-5, 1e-3)
        self.rain, self.excess = air(0, 0), air(0, 0)

    def step(self, seconds: float) -> None:
        state = self.t, self.vapour, self.cloud
        condense(*state, out=(*state, self.excess))
        while self.excess.ndarray.max() > 1e-4:
            condense(*state, out=(*state, self.excess))
        rain_out(self.cloud, self.rain, seconds, out=(self.cloud, self.rain))


if __name__ == "__main__":
    clouds = Clouds()
    for _ in range(20):
        clouds.step(60.0)
    print(f"{clouds.rain.ndarray.mean():.6e} kg of rain in each kg of air")
