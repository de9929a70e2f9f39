"""Simulated trouble: how often the answer is confidently wrong, refused, or inside its region"""

from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing import Pool
from typing import NamedTuple

import numpy as np

from benchmarks.common import header, row
from spectral_slam_ros import NotObservable, World, simulate, solve, track
from spectral_slam_ros.sim.flights import Flight, fly
from spectral_slam_ros.sim.worlds import TROUBLES
from spectral_slam_ros.slam.data.scoring import beacon_errors, compare_solution, pose_errors


class Outcome(NamedTuple):
    """Of one log. NaN is for what a refusal leaves unmeasured."""

    wrong_map: float = 0.0
    unsolved: float = 1.0
    beacons_covered: float = np.nan
    solve_error: float = np.nan
    wrong_live: float = 0.0
    tracked: float = 0.0
    poses_covered: float = np.nan
    live_error: float = np.nan


def run(options: Namespace, worlds: Mapping[str, World | Flight] = TROUBLES) -> None:
    header(
        "Trouble", "Maps confidently wrong", "Refused, or a fifth held back", "Beacons covered",
        "`solve`, m", "Live runs confidently wrong", "Poses given", "Poses covered",
        "Median live error, m",
    )  # fmt: skip
    seeds = range(options.first_seed, options.first_seed + max(options.seeds // 4, 1))
    everything: list[Outcome] = []
    with Pool() as pool:
        for name, world in worlds.items():
            if options.only in name:
                outcomes = pool.starmap(measure, [(world, seed) for seed in seeds], 1)
                everything += outcomes
                row(name, *cells(outcomes))
    row("**All**", *cells(everything))


def cells(outcomes: list[Outcome]) -> list[str]:
    means = Outcome(*np.ma.masked_invalid(outcomes).mean(axis=0).filled(np.nan))
    return [f"{v:.3f}" if "error" in name else f"{v:.0%}" for name, v in means._asdict().items()]


def measure(world: World | Flight, seed: int) -> Outcome:
    log, truth = fly(world, seed) if isinstance(world, Flight) else simulate(world, seed)
    outcome = Outcome()
    with suppress(NotObservable):
        found = solve(log)
        errors = beacon_errors(found, truth)
        outcome = outcome._replace(
            wrong_map=errors.confidently_wrong.any(),
            unsolved=len(found.beacons) <= 0.8 * len(log.ids),
            beacons_covered=errors.covered,
            solve_error=compare_solution(found, truth)[1],
        )
    with suppress(NotObservable):
        found = track(log)
        errors = pose_errors(found, truth)
        outcome = outcome._replace(
            wrong_live=errors.confidently_wrong.mean() * np.ptp(found.times) > 1,
            tracked=np.ptp(found.times) / np.ptp(log.stamps),
            poses_covered=errors.covered,
            live_error=np.median(errors.lengths),
        )
    return outcome
