"""Real logs, beside GTSAM"""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

from benchmarks import gtsam_peer
from benchmarks.common import header, row, timed
from benchmarks.gtsam_peer import Estimate, Sigmas
from spectral_slam_ros import (
    BeaconMap,
    RangeLog,
    SlamSettings,
    position_error,
    read_log,
    read_truth,
    solve,
    track,
)
from spectral_slam_ros.slam.data.beacon_map import Beacon

PLAZA = Sigmas(0.01, 0.005, 0.55)
INDOORS = Sigmas(0.005, 0.01, 0.1)
STEP_FACTORS = 1 / 3, 1, 3
TURN_FACTORS = 1 / 9, 1 / 3, 1, 3, 9
REPEATS = 9

Peer = Callable[[RangeLog, Sigmas], Estimate]


class Seconds(NamedTuple):
    whole: float  # from arrays to poses
    optimizer: float


def run(options: Namespace) -> None:
    logs: dict[str, tuple[str | Path, Sigmas]] = {
        "Plaza 1": ("plaza1", PLAZA),
        "Plaza 2": ("plaza2", PLAZA),
    }
    if (options.data / "labyrinth").exists():
        logs["Labyrinth"] = options.data / "labyrinth", INDOORS
    columns = [measure(*log) for log in logs.values()]
    header("", *logs)
    for name in columns[0]:
        row(name, *(column[name] for column in columns))


def measure(source: str | Path, sigmas: Sigmas) -> dict[str, float]:
    log, truth = read_log(source), read_truth(source)
    survey = BeaconMap({name: Beacon(*xy) for name, xy in truth.beacons.items()})
    solved, solve_time = timed(lambda: solve(log), REPEATS)
    tracked, track_time = timed(lambda: track(log), REPEATS)
    rescaled = replace(log, ranges=log.ranges / solved.map.calibration.range_scale)

    def tuned(peer: Peer, log: RangeLog) -> tuple[float, Sigmas]:
        """The least error over a grid of odometry noise levels, and the levels that give it."""
        errors = {}
        for step, turn in product(STEP_FACTORS, TURN_FACTORS):
            trial = Sigmas(step * sigmas.step, turn * sigmas.turn, sigmas.range)
            estimate = peer(log, trial)
            errors[trial] = position_error(estimate.times, estimate.poses, truth)
        best = min(errors, key=errors.__getitem__)
        return errors[best], best

    batch_error, batch_sigmas = tuned(gtsam_peer.batch, log)
    isam_error, isam_sigmas = tuned(gtsam_peer.incremental, log)
    batch_time = time_peer(gtsam_peer.batch, log, batch_sigmas)
    isam_time = time_peer(gtsam_peer.incremental, log, isam_sigmas)
    isam_poses = gtsam_peer.incremental(log, isam_sigmas).poses
    ours = {
        "`solve`": solved,
        "`solve --no-refine`": solve(log, refine=False),
        "`solve --no-refine --beacons`": solve(log, known=survey, refine=False),
        "`track`": tracked,
        **{
            f"`track --filter {f}`": track(log, SlamSettings(filter=f))
            for f in ("nominal", "learned")
        },
    }
    return {
        **{f"{name}, m": position_error(s.times, s.poses, truth) for name, s in ours.items()},
        "GTSAM batch, m": batch_error,
        "GTSAM batch given our range scale, m": tuned(gtsam_peer.batch, rescaled)[0],
        "GTSAM iSAM2, m": isam_error,
        "GTSAM iSAM2 given our range scale, m": tuned(gtsam_peer.incremental, rescaled)[0],
        "Our range scale": solved.map.calibration.range_scale,
        "Poses that `track` covers, %": 100 * len(tracked.times) / len(log.odometry),
        "Poses that iSAM2 covers, %": 100 * len(isam_poses) / len(log.odometry),
        **speeds("`solve()`", solve_time, "GTSAM batch", batch_time),
        **speeds("`track()`", track_time, "GTSAM iSAM2", isam_time),
    }


def time_peer(peer: Peer, log: RangeLog, sigmas: Sigmas) -> Seconds:
    runs = [timed(lambda: peer(log, sigmas)) for _ in range(REPEATS)]
    return Seconds(min(whole for _, whole in runs), min(run.optimizer_seconds for run, _ in runs))


def speeds(ours: str, our_time: float, peer: str, peer_time: Seconds) -> dict[str, float]:
    return {
        f"{ours}, s": our_time,
        f"{peer}, arrays to poses, s": peer_time.whole,
        f"{peer}, optimizer alone, s": peer_time.optimizer,
        f"{peer} over {ours}, arrays to poses": peer_time.whole / our_time,
        f"{peer} over {ours}, optimizer alone": peer_time.optimizer / our_time,
    }
