"""Place beacons from ranges taken at known positions, many beacons at once."""

from dataclasses import dataclass

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import heading, solve_planar, square
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.models.noise import gentle_cost


@dataclass(frozen=True)
class Placements:
    """For each run of readings, the better place and its rival across the line of travel."""

    best: Array
    rival: Array
    cost: Array  # of the better place, in the units of chi-squared
    gap: Array  # how much more the rival costs; infinite if both seeds found one place
    variance: Array  # of the better place, along its worst axis


def multilaterate(runs: Runs, xy: Array, ranges: Array, variance: Array) -> Placements:
    """Fit one beacon to each run of readings, from a seed on either side of its positions."""
    centre = runs.mean(xy)
    local = xy - runs.spread(centre)
    axis = heading(np.angle(runs.sum(local**2)) / 2)
    along = (local / runs.spread(axis)).real
    lifted = ranges**2 - square(local)
    ahead = -runs.sum(along * lifted) / np.maximum(2 * runs.sum(along**2), 1e-300)
    reach = np.sqrt(np.maximum(runs.mean(lifted), 0))
    ahead = np.clip(ahead, -reach, reach)
    aside = np.sqrt(reach**2 - 0.98 * ahead**2)
    places = axis * np.stack([ahead + 1j * aside, ahead - 1j * aside])

    stride = runs.mean(ranges) / 2
    for softness in (1000.0, 30.0, 10.0, 3.0, 1.0, 1.0):
        away = runs.spread(places) - local
        distance = np.maximum(abs(away), 1e-12)
        errors, away = ranges - distance, away / distance
        weights = 1 / (variance + errors**2 / (4 * softness))
        step = solve_planar(away, weights, errors, runs.sum)
        places += step / np.maximum(1, abs(step) / stride)

    costs = runs.sum(gentle_cost((ranges - abs(runs.spread(places) - local)) ** 2 / variance))
    better = np.argmin(costs, axis=0)
    each = np.arange(len(centre))
    best, rival = places[better, each], places[1 - better, each]
    least_information = (runs.sum(weights) * (1 + 1e-9) - abs(runs.sum(weights * away**2))) / 2
    worst_axis = 1 / least_information[better, each]
    gap = np.where(square(best - rival) < 4 * worst_axis, np.inf, abs(costs[0] - costs[1]))
    return Placements(best + centre, rival + centre, costs[better, each], gap, worst_axis)
