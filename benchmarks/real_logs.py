"""Real logs, beside GTSAM"""

from argparse import Namespace
from pathlib import Path

from benchmarks import gtsam_peer
from benchmarks.common import header, row, timed
from benchmarks.gtsam_peer import Sigmas
from spectral_slam_ros import (
    BeaconMap,
    SlamSettings,
    position_error,
    read_log,
    read_truth,
    solve,
    track,
)
from spectral_slam_ros.slam.data.beacon_map import Beacon

PLAZA = Sigmas((0.01, 0.01, 0.005), 0.55)
INDOORS = Sigmas((0.005, 0.005, 0.01), 0.1)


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
    solved, solve_time = timed(lambda: solve(log), 9)
    optimize = gtsam_peer.batch(log, sigmas)
    peer_poses, peer_time = min((optimize() for _ in range(5)), key=lambda result: result[1])
    tracked, track_time = timed(lambda: track(log), 3)
    *isam, isam_time = gtsam_peer.incremental(log, sigmas)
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
        "GTSAM Levenberg-Marquardt, m": position_error(log.odometry_times, peer_poses, truth),
        "GTSAM iSAM2, m": position_error(*isam, truth),
        "Poses that `track` covers, %": 100 * len(tracked.times) / len(log.odometry),
        "`solve()`, s": solve_time,
        "GTSAM `optimize()`, s": peer_time,
        "`solve()` is faster by": peer_time / solve_time,
        "`track()`, s": track_time,
        "iSAM2, s": isam_time,
        "`track()` is faster by": isam_time / track_time,
    }
