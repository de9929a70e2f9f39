"""The field logs beside the peers: horizontal / spatial error after a rigid fit, and time"""

import csv
from argparse import Namespace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import gtsam_peer, surveyed_peers
from benchmarks.common import header, row, timed
from benchmarks.field import errors_of
from benchmarks.surveyed_peers import Track
from spectral_slam_ros import RangeLog, read_log, read_survey, read_truth, solve, track
from spectral_slam_ros.slam.data.log import Truth

FACTORS = 1 / 9, 1 / 3, 1, 3  # of a peer's motion noise; it gets the best for each log


def run(options: Namespace) -> None:
    folder = options.data / "field"
    with (folder / "targets.csv").open() as file:
        cases = [case for case in csv.DictReader(file) if options.only in case["log"]]
    blind = {case["log"] for case in cases if case["surveyed"] == "no"}
    header(
        "Log", "`solve`", "GTSAM", "`track`", "Kalman filter", "`solve()`, s",
        "GTSAM, arrays to poses, s", "Its optimizer, s", "`track()`, times real time",
    )  # fmt: skip
    for name in dict.fromkeys(case["log"] for case in cases):
        row(name + ("" if name in blind else " (surveyed)"), *measure(folder / name, name in blind))


def measure(folder: Path, blind: bool) -> list[object]:
    log, truth = read_log(folder), read_truth(folder)
    survey = read_survey(
        next(p for n in ("survey", "truth_beacons") if (p := folder / f"{n}.csv").exists())
    )
    known = None if blind else survey
    solved, solve_time = timed(lambda: solve(log, known=known), 2)
    tracked, track_time = timed(lambda: track(log, known=known))
    if len(log.odometry) and log.off_plane is None:  # as on Plaza, it needs no survey
        grid = product(FACTORS, FACTORS)
        sigmas = [gtsam_peer.Sigmas(0.01 * a, 0.01 * b, solved.map.noise.total) for a, b in grid]
        smoothers, filters = [partial(planar, log, each) for each in sigmas], []
    else:
        beacons = np.array([survey.beacons[name].xyz for name in log.ids])
        smoothers, filters = (
            [partial(peer, log, beacons, factor) for factor in FACTORS]
            for peer in (surveyed_peers.smoother, surveyed_peers.kalman)
        )
    best = min(smoothers, key=lambda peer: errors(peer(), truth))
    smoothed, peer_time = timed(best, 2)
    filtered = min((peer() for peer in filters), key=lambda each: errors(each, truth), default=None)
    return [
        *(text(each, truth) for each in (solved, smoothed, tracked, filtered)),
        solve_time, peer_time, smoothed.optimizer_seconds, round(np.ptp(log.stamps) / track_time),
    ]  # fmt: skip


def planar(log: RangeLog, sigmas: gtsam_peer.Sigmas) -> Track:
    found = gtsam_peer.batch(log, sigmas)
    return Track(found.times, found.poses * [1, 1, 0], found.optimizer_seconds)


def errors(found: Any, truth: Truth) -> list[float]:
    return min((errors_of(found, truth, mirror) for mirror in (False, True)), key=lambda e: e[1])


def text(found: Any, truth: Truth) -> str:
    shown = errors(found, truth)[: 1 + (truth.z is not None)] if found else []
    return " / ".join(f"{error:.3f}" for error in shown)
