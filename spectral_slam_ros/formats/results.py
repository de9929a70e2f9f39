"""The folder that `solve` and `track` leave."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from spectral_slam_ros.formats.files import staged
from spectral_slam_ros.formats.map_yaml import MIRROR, map_bytes
from spectral_slam_ros.formats.tum import trajectory_bytes
from spectral_slam_ros.geometry.vectors import norm
from spectral_slam_ros.slam.data.log import RangeLog, Truth
from spectral_slam_ros.slam.data.scoring import compare
from spectral_slam_ros.slam.data.solution import Solution
from spectral_slam_ros.slam.models.losses import robust_deviation


def summarize(solution: Solution, log: RangeLog, truth: Truth, seconds: float) -> dict[str, Any]:
    beacon_map, residuals = solution.map, solution.residuals(log)
    summary: dict[str, Any] = {
        "method": solution.method,
        "seconds": seconds,
        "poses": len(solution.times),
        "odometry": len(log.odometry_times),
        "ranges": len(log.ranges),
        "dropped": dict(solution.dropped),
        "mirror": MIRROR[beacon_map.mirror_known],
        "scale_ratio": beacon_map.calibration.scale_ratio,
        "metre_deviation": beacon_map.metre_deviation,
        "calibration": asdict(beacon_map.calibration),
        "noise": asdict(beacon_map.noise) if beacon_map.noise else {},
        "beacons": {
            name: {"deviation": beacon.deviation} for name, beacon in beacon_map.beacons.items()
        },
        "held_back": dict(beacon_map.held_back),
        "moved": dict(beacon_map.moved),
    }
    for name, (_, own) in residuals.items():
        if len(own):
            summary["beacons"][name] |= {"ranges": len(own), "residual": robust_deviation(own)}
    if comparison := compare(solution.times, solution.poses, truth):
        fit, summary["position_error"] = comparison
        errors = [
            norm(fit(position) - truth.beacons[name])
            for name, position in solution.beacons.items()
            if name in truth.beacons
        ]
        if errors:
            summary["beacon_error"] = float(np.sqrt(np.mean(np.square(errors))))
    return summary


def write_results(folder: Path, solution: Solution, summary: dict[str, Any], report: bytes) -> None:
    """Write all four files, or leave the earlier ones as they were."""
    with staged(folder) as scratch:
        (scratch / "trajectory.tum").write_bytes(trajectory_bytes(solution.times, solution.poses))
        (scratch / "map.yaml").write_bytes(map_bytes(solution.map))
        (scratch / "summary.json").write_text(json.dumps(summary, indent=2) + "\n", "utf-8")
        (scratch / "report.png").write_bytes(report)
