"""What the SLAM commands leave behind, and what they say about it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np

from spectral_slam_ros.formats.results import summarize, write_results
from spectral_slam_ros.plots.report import report
from spectral_slam_ros.slam.data.beacon_map import SIDE_OPEN
from spectral_slam_ros.slam.data.log import RangeLog, Truth
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.data.solution import Solution

MISFIT = 5.0  # times the residual of the typical beacon


def finish(
    folder: Path,
    solution: Solution,
    log: RangeLog,
    truth: Truth,
    seconds: float,
    settings: SlamSettings,
    inputs: Iterable[str] = (),
    **more: object,
) -> None:
    """`inputs` are the files that were read, and `more` goes into the summary."""
    summary = summarize(solution, log, truth, seconds) | more
    read = [Path(name).expanduser() for name in inputs]
    kept = write_results(folder, solution, summary, report(solution, log, truth), read)
    print(
        f"{len(solution.beacons)} beacons and {len(solution.times)} poses in {seconds:.2f} s, "
        f"written to {folder}"
    )
    for copy in kept:
        print(f"the file that was there is kept as {copy}")
    print(*_remarks(solution, log, summary, settings), sep="\n")


def _remarks(
    solution: Solution, log: RangeLog, summary: dict[str, Any], settings: SlamSettings
) -> Iterator[str]:
    beacon_map, calibration = solution.map, solution.map.calibration
    if len(log.odometry_times):
        yield (
            f"range scale over wheel scale {calibration.scale_ratio:.4f}, "
            f"gyro bias {calibration.gyro_bias:.4f} rad/s"
        )
    else:
        yield "found no odometry (odometry.csv, or a bag's topic), so the ranges set the metre"
    if beacon_map.dimension == 3:
        yield f"it moves in three dimensions, over {np.ptp(solution.positions[:, 2]):.2f} m of z"
    if not beacon_map.side_known:
        yield SIDE_OPEN[beacon_map.dimension]
    for name, tag in beacon_map.tags.items():
        yield f"tag {name} is at {tag.x:.2f}, {tag.y:.2f}, {tag.z:.2f} m on the body"
    if abs(calibration.range_delay) >= 0.01:
        yield f"the ranges are stamped {calibration.range_delay:.2f} s late"
    if beacon_map.metre_deviation >= 0.005 and len(log.odometry):
        yield (
            f"the two sensors disagree on the metre, so the map's size may be off by "
            f"{beacon_map.metre_deviation:.1%}; two surveyed beacons would settle it"
        )
    if not beacon_map.mirror_known:
        yield "the data leaves the mirror open, so the map may be a reflection of the site"
    for name in sorted({*beacon_map.beacons, *settings.heights()} - {*log.ids}):
        yield f"beacon {name} was given, but is never heard in this log"
    for name, reason in beacon_map.held_back.items():
        yield f"held back beacon {name}: {reason}"
    for name, time in beacon_map.moved.items():
        if time <= log.range_times[0] or (
            len(log.odometry_times) and time <= log.odometry_times[0]
        ):
            yield f"beacon {name} is not where the survey or map has it; that place was not used"
        else:
            yield f"beacon {name} is not where it was before {time:.1f} s; later ranges place it"
    residuals = {
        n: about["residual"] for n, about in summary["beacons"].items() if "residual" in about
    }
    typical = median_low(residuals.values()) if residuals else 0.0
    for name, residual in residuals.items():
        if residual > MISFIT * typical and name not in beacon_map.moved:
            yield f"the ranges of beacon {name} miss by {residual:.2g} m; is it where it is mapped?"
    for cause, count in solution.dropped.items():
        yield f"dropped {count}: {cause}"
    if "position_error" in summary:
        yield f"position error against the truth {summary['position_error']:.3f} m"
