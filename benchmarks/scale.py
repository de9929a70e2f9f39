"""A day's log: 100 beacons over 160 m, each heard within 25 m"""

import resource
from argparse import Namespace
from multiprocessing import get_context
from time import perf_counter

import numpy as np

from benchmarks.common import header, row, timed
from spectral_slam_ros import RangeLog, World, position_error, simulate, solve, track
from spectral_slam_ros.slam.data.log import Truth


def run(options: Namespace) -> None:
    header(
        "",
        "Poses",
        "Seconds",
        "Peak memory, GB",
        "Error, m",
        "µs a pose, second tenth",
        "Last tenth",
    )
    for method, hours in ((solve_alone, 2.4), (solve_alone, 24), (track_alone, 24)):
        world = World(duration=3600 * hours, size=160, beacons=100, reach=25, gyro_bias=0.01)
        with get_context("spawn").Pool(1) as pool:  # a process of its own, for the peak memory
            row(*pool.apply(method, simulate(world, options.first_seed)))


def solve_alone(log: RangeLog, truth: Truth) -> list[object]:
    found, seconds = timed(lambda: solve(log))
    error = position_error(found.times, found.poses, truth)
    return ["`solve`", len(found.times), seconds, _peak(), error, "", ""]


def track_alone(log: RangeLog, truth: Truth) -> list[object]:
    ticks: list[float] = []
    found, seconds = timed(lambda: track(log, progress=lambda _: ticks.append(perf_counter())))
    costs = np.diff(np.quantile(ticks, np.linspace(0, 1, 11))) * 1e7 / len(log.odometry)
    error = position_error(found.times, found.poses, truth)
    return ["`track`", len(found.times), seconds, _peak(), error, costs[1], costs[-1]]


def _peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
