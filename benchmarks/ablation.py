"""Each mechanism of the solver switched off, on every simulated world and the wheeled field logs"""

from argparse import Namespace
from contextlib import ExitStack
from dataclasses import replace
from multiprocessing import Pool
from pathlib import Path
from time import process_time
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.common import header, row
from spectral_slam_ros import NotObservable, position_error, read_log, read_truth, simulate, solve
from spectral_slam_ros.sim.worlds import FAMILIES, TROUBLES, World
from spectral_slam_ros.slam.data.scoring import beacon_errors
from spectral_slam_ros.slam.data.screening import roughness
from spectral_slam_ros.slam.models.losses import MOTION_LOSS_SCALE, RANGE_LOSS, Cauchy

WORLDS = FAMILIES | TROUBLES
WORLDS["carried"] = replace(FAMILIES["sparse"], duration=400, carried_at=200)
WORLDS["straight"] = World(route="straight", duration=40)  # the right answer is a refusal
WORLDS["moved beacon"] = World(moved_at=200)
FIELD = "woods_1m", "mrclam6_r1", "mrclam6_r4"


def nothing(*_: Any) -> tuple[()]:
    return ()


def refuse(*_: Any) -> None:
    raise NotObservable("switched off")


SWITCHES: dict[str, list[tuple[str, Any]]] = {
    "Nothing": [],
    "Factorization": [("init.spectral.Initializer.factored", refuse)],
    "Submap alignment": [("init.spectral.SUBMAP_LENGTHS", ())],
    "Restarts": [("selection.search.explains_all", lambda *_: True)],
    "Screening": [
        ("init.spectral.screen", lambda ranges, _: (ranges, roughness(ranges.by_beacon())))
    ],
    "Relocalized stretches": [("selection.search.repairs", nothing)],
    "Flips": [("selection.attempt.flips", nothing)],
    "Reflection": [("selection.attempt.reflection", nothing)],
    "Freed calibration": [
        ("selection.search.freed_terms", nothing),
        ("selection.attempt.freed_terms", nothing),
    ],
    "NLOS intervals": [("selection.attempt.without_nlos", nothing)],
    "Moves": [("selection.attempt.moves", nothing)],
    "Multipath": [("data.ranges.Ranges.with_neighbours", lambda ranges, _: ranges)],
    "Skewed range loss": [("batch.estimate.skewed", lambda *_: RANGE_LOSS)],
    "Bounded slip loss": [("models.odometry.OdometryModel.loss", Cauchy(MOTION_LOSS_SCALE))],
}


def run(options: Namespace) -> None:
    seeds = range(options.first_seed, options.first_seed + max(options.seeds // 10, 1))
    cases = [(name, seed) for name in WORLDS for seed in seeds]
    cases += [
        (str(folder), 0) for name in FIELD if (folder := options.data / "field" / name).exists()
    ]
    header(
        "Switched off", "Refused", "Confidently wrong", "Error up by a fifth", "Down by a fifth",
        "Hurt most", "Seconds",
    )  # fmt: skip
    with Pool() as pool:
        for switch in SWITCHES:
            results = pool.starmap(measure, [(switch, *case) for case in cases], 1)
            errors, wrong, seconds = np.array(results).T
            if switch == "Nothing":
                baseline = errors
            ratios = np.minimum(errors, 1e3) / np.minimum(baseline, 1e3)
            worst = Path(cases[np.argmax(ratios)][0]).name if ratios.max() > 1.2 else ""
            counts = np.isinf(errors), wrong, ratios > 1.2, ratios < 1 / 1.2
            row(switch, *(int(count.sum()) for count in counts), worst, seconds.sum())


def measure(switch: str, name: str, seed: int) -> tuple[float, bool, float]:
    log, truth = (
        simulate(WORLDS[name], seed) if name in WORLDS else (read_log(name), read_truth(name))
    )
    with ExitStack() as stack:
        for target, replacement in SWITCHES[switch]:
            stack.enter_context(patch(f"spectral_slam_ros.slam.{target}", replacement))
        started = process_time()
        try:
            found = solve(log)
        except NotObservable:
            return np.inf, False, process_time() - started
        seconds = process_time() - started
    wrong = beacon_errors(found, truth).confidently_wrong.any()
    return position_error(found.times, found.poses, truth), wrong, seconds
