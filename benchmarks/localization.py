"""Finding the robot in a saved map, with no initial pose"""

from argparse import Namespace
from dataclasses import replace
from multiprocessing import Pool

import numpy as np

from benchmarks.common import header, row
from spectral_slam_ros import NotObservable, World, simulate, solve, track
from spectral_slam_ros.geometry.vectors import norm
from spectral_slam_ros.sim.worlds import FAMILIES
from spectral_slam_ros.slam.data.scoring import compare

CARRIED_AT = 30.0


def run(options: Namespace) -> None:
    header(
        "Family", "Found within 5 m", "Median drive, m", "Found again within 5 m", "Median drive, m"
    )
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    with Pool() as pool:
        for name in ("plain", "biased", "noisy heading", "outliers", "long spells", "sparse"):
            drives = np.array(pool.starmap(measure, [(FAMILIES[name], seed) for seed in seeds])).T
            first, again = ((f"{np.mean(d <= 5):.0%}", f"{np.median(d):.1f}") for d in drives)
            row(name, *first, *again)


def measure(world: World, seed: int) -> tuple[float, float]:
    """Metres driven until the error stays below 1 m: at first, and after a carry."""
    first_log, first_truth = simulate(world, seed)
    carried = replace(world, duration=2 * CARRIED_AT, carried_at=CARRIED_AT)
    log, truth = simulate(carried, seed, drive=1)
    try:
        mapped = solve(first_log)
        found = track(log, known=mapped.map, localize=True)
    except NotObservable:
        return np.inf, np.inf
    comparison = compare(mapped.times, mapped.poses, first_truth)
    assert comparison
    errors = norm(comparison[0](found.poses[:, :2].T) - truth.at(found.times))
    wrong = np.append(found.times[0], found.times[errors > 1])
    first = wrong[wrong < CARRIED_AT].max(initial=0)
    again = wrong.max() - CARRIED_AT
    return max(first, found.times[0]) * world.speed, max(again, 0) * world.speed
