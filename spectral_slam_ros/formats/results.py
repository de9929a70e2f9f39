"""The folder that `solve` and `track` leave."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

from spectral_slam_ros.formats.files import keep, staged
from spectral_slam_ros.formats.map_yaml import MIRROR, map_bytes
from spectral_slam_ros.formats.tum import trajectory_bytes
from spectral_slam_ros.geometry.vectors import norm
from spectral_slam_ros.slam.data.log import RangeLog, Truth
from spectral_slam_ros.slam.data.scoring import compare_solution
from spectral_slam_ros.slam.data.solution import Solution
from spectral_slam_ros.slam.models.losses import robust_deviation

SUMMARY = "summary.json"


def summarize(solution: Solution, log: RangeLog, truth: Truth, seconds: float) -> dict[str, Any]:
    beacon_map, residuals = solution.map, solution.residuals(log)
    summary: dict[str, Any] = {
        "method": solution.method,
        "seconds": seconds,
        "poses": len(solution.times),
        "odometry": len(log.odometry_times),
        "ranges": len(log.ranges),
        "dropped": dict(solution.dropped),
        "motion": "spatial" if beacon_map.dimension == 3 else "planar",
        "mirror": MIRROR[beacon_map.mirror_known],
        "side": MIRROR[beacon_map.side_known],
        "tags": {name: asdict(tag) for name, tag in beacon_map.tags.items()},
        "scale_ratio": beacon_map.calibration.scale_ratio,
        "metre_deviation": beacon_map.metre_deviation,
        "calibration": asdict(beacon_map.calibration),
        "noise": beacon_map.noise.learned() if beacon_map.noise else {},
        "beacons": {
            name: {"deviation": beacon.deviation} for name, beacon in beacon_map.beacons.items()
        },
        "held_back": dict(beacon_map.held_back),
        "moved": dict(beacon_map.moved),
    }
    for name, (_, own) in residuals.items():
        if len(own):
            summary["beacons"][name] |= {"ranges": len(own), "residual": robust_deviation(own)}
    if comparison := compare_solution(solution, truth):
        fit, summary["position_error"] = comparison
        size = len(fit.translation)
        errors = [
            norm((fit(beacon.xyz[:size]) - truth.beacon(name, size))[: 2 + (name in truth.heights)])
            for name, beacon in beacon_map.beacons.items()
            if name in truth.beacons
        ]
        if errors:
            summary["beacon_error"] = float(np.sqrt(np.mean(np.square(errors))))
    return summary


def write_results(
    folder: Path,
    solution: Solution,
    summary: dict[str, Any],
    report: bytes,
    inputs: Iterable[Path] = (),
) -> list[Path]:
    """Write all four files, or leave the earlier ones as they were.

    A file that is an input, or is not just as an earlier run left it, is kept. Returns the copies.
    """
    files = {
        "trajectory.tum": trajectory_bytes(solution),
        "map.yaml": map_bytes(solution.map),
        "report.png": report,
    }
    summary = summary | {"checksums": {name: crc32(data) for name, data in files.items()}}
    files[SUMMARY] = (json.dumps(summary, indent=2) + "\n").encode()
    with staged(folder) as scratch:
        for name, data in files.items():
            (scratch / name).write_bytes(data)
        spare = _earlier_results(folder) - {path.resolve() for path in inputs}
        replaced = [folder / name for name in files if (folder / name).is_file()]
        return [keep(path) for path in replaced if path.resolve() not in spare]


def _earlier_results(folder: Path) -> set[Path]:
    try:
        checksums = json.loads((folder / SUMMARY).read_bytes())["checksums"]
        intact = [name for name, crc in checksums.items() if _has_checksum(folder / name, crc)]
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return set()
    return {(folder / name).resolve() for name in (*intact, SUMMARY)}


def _has_checksum(path: Path, checksum: int) -> bool:
    return path.is_file() and crc32(path.read_bytes()) == checksum
