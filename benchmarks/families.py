"""Simulated worlds: share of seeds within bounds, and how often the 95% regions hold the truth"""

from argparse import Namespace
from multiprocessing import Pool

import numpy as np

from benchmarks import gtsam_peer
from benchmarks.common import header, row
from spectral_slam_ros import NotObservable, World, position_error, simulate, solve, track
from spectral_slam_ros.sim.worlds import FAMILIES
from spectral_slam_ros.slam.data.scoring import beacon_errors, pose_errors

PEER_SEEDS = 10


def run(options: Namespace) -> None:
    header(
        "Family", "`solve` within 0.2 m", "Median, m", "`track` within 0.4 m", "Median, m",
        "Beacons covered", "Poses covered", "GTSAM within 0.2 m",
    )  # fmt: skip
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    with Pool() as pool:
        for name, world in FAMILIES.items():
            results = np.array(pool.starmap(measure, [(world, seed) for seed in seeds], 1))
            solved, tracked = results.T[:2]
            covered = np.nanmean(results[:, 2:], axis=0)
            peer = np.array(
                pool.starmap(peer_error, [(world, seed) for seed in seeds[:PEER_SEEDS]], 1)
            )
            row(
                name, f"{np.mean(solved < 0.2):.0%}", f"{np.median(solved):.3f}",
                f"{np.mean(tracked < 0.4):.0%}", f"{np.median(tracked):.3f}",
                *(f"{share:.0%}" for share in covered), f"{np.sum(peer < 0.2)} of {len(peer)}",
            )  # fmt: skip


def measure(world: World, seed: int) -> tuple[float, float, float, float]:
    """Errors, in the metres of the plain site, and coverage. A refusal counts as a failure."""
    log, truth = simulate(world, seed)
    errors, covered = [], []
    for method, errors_of in ((solve, beacon_errors), (track, pose_errors)):
        try:
            solution = method(log)
        except NotObservable:
            errors.append(np.inf)
            covered.append(np.nan)
        else:
            errors.append(position_error(solution.times, solution.poses, truth) / _size(world))
            covered.append(errors_of(solution, truth).covered)
    return errors[0], errors[1], covered[0], covered[1]


def peer_error(world: World, seed: int) -> float:
    log, truth = simulate(world, seed)
    step, turn = np.array([world.step_noise, world.turn_noise]) * np.sqrt(10 / world.odometry_rate)
    estimate = gtsam_peer.batch(log, gtsam_peer.Sigmas(step, turn, world.range_noise))
    return position_error(estimate.times, estimate.poses, truth) / _size(world)


def _size(world: World) -> float:
    return world.range_noise / World.range_noise
