"""What the SLAM commands leave behind."""

from pathlib import Path
from typing import Any

from spectral_slam_ros.formats.results import summarize, write_results
from spectral_slam_ros.slam.log import RangeLog, Truth
from spectral_slam_ros.slam.solution import Solution


def finish(
    folder: Path, solution: Solution, log: RangeLog, truth: Truth, seconds: float, **extra: Any
) -> None:
    """Write the results, and say what they are."""
    from spectral_slam_ros.plots.report import report

    summary = summarize(solution, log, truth, seconds) | extra
    beacon_map = solution.map
    write_results(folder, solution, summary, report(solution, log, truth))
    print(
        f"{len(beacon_map.beacons)} beacons and {len(solution.times)} poses in {seconds:.2f} s, "
        f"written to {folder}"
    )
    if len(log.odometry_times):
        calibration = beacon_map.calibration
        print(
            f"range scale over wheel scale {calibration.scale_ratio:.4f}, "
            f"gyro bias {calibration.gyro_bias:.4f} rad/s"
        )
    if not beacon_map.mirror_known:
        print("no odometry: the mirror is arbitrary, so the map may be a reflection of the site")
    for name, reason in beacon_map.held_back.items():
        print(f"held back beacon {name}: {reason}")
    for name, time in beacon_map.moved.items():
        print(f"beacon {name} is not where it was before {time:.1f} s; only later ranges place it")
    for cause, count in log.dropped.items():
        print(f"dropped {count}: {cause}")
    if "position_error" in summary:
        print(f"position error against the truth {summary['position_error']:.3f} m")
