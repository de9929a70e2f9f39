"""The batch solver: the best path and map from a whole log."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

import numpy as np

from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.vectors import wrap
from spectral_slam_ros.progress import Progress, quiet
from spectral_slam_ros.slam.batch.start import FEWEST_RANGES
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.log import RangeLog
from spectral_slam_ros.slam.data.measurements import measurements
from spectral_slam_ros.slam.data.odometry import dead_reckoning
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.data.solution import Solution
from spectral_slam_ros.slam.init.attitude import facing_forward
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import SQUARED_HEIGHTS
from spectral_slam_ros.slam.pipeline import estimate
from spectral_slam_ros.slam.selection.survey import AUDITED, Finding, audit


def solve(
    log: RangeLog,
    settings: SlamSettings | None = None,
    known: BeaconMap | None = None,
    refine: bool = True,
    progress: Progress = quiet,
) -> Solution:
    """The path and the map, with no first guess.

    `known` holds surveyed beacons or an earlier map, and sets the frame; otherwise the map's
    frame is the odometry's at its first pose. `refine=False` gives the spectral answer.
    `progress` is told of each stage. Raises `NotObservable` if the log determines no map, or if
    the known beacons do not fit it.
    """
    settings = settings or SlamSettings()
    known = (known or BeaconMap()).for_robot()
    log.require_shared_clock()
    log.require_any_of(known.beacons)
    log = replace(log, range_times=log.range_times - settings.range_delay)
    dropped, vehicle, finding = Counter(log.dropped), log.vehicle, Finding()
    reckoned = dead_reckoning(log.odometry_times, log.poses) if vehicle.has_odometry else None
    odometry, ranges = measurements(log, reckoned, dropped)
    if vehicle.has_odometry:
        finding = _audit(odometry, ranges, log, known, settings)
    strays = dict.fromkeys(finding.strays, float(odometry.times[0]))
    priors = Prior.rivals(log.ids, known.without(strays), settings, odometry.times[-1], vehicle)
    priors = [prior.freeing(SQUARED_HEIGHTS, finding.heights) for prior in priors]

    answer = estimate(odometry, ranges, priors, None, refine, progress)
    belief = answer.belief
    path = belief.prior.motion.trajectory(odometry, answer.keyframes)
    if not vehicle.has_odometry:  # a pose for each range, though a burst was solved as one
        path = answer.keyframes.at(log.stamps)
    beacon_map = belief.beacon_map()
    unheard = {name: beacon for name, beacon in known.beacons.items() if name not in log.ids}
    beacon_map = replace(
        beacon_map,
        beacons={**beacon_map.beacons, **unheard},
        moved={**strays, **beacon_map.moved},
    )
    path = path if vehicle.has_heading else facing_forward(path)
    poses = np.column_stack([*path.positions[:2], wrap(path.yaw)])
    z = path.positions[2] if belief.dimension == 3 else np.full(len(path), belief.z)
    tilt = log.tilt_at(path.times)
    return Solution(path.times, poses, beacon_map, answer.method, None, dict(+dropped), z, tilt)


def _audit(
    odometry: Trajectory,
    ranges: Ranges,
    log: RangeLog,
    known: BeaconMap,
    settings: SlamSettings,
) -> Finding:
    """Refuses known beacons that a log speaks against, unless its later half bears them out."""
    if len(known.beacons.keys() & log.ids) < 3 or len(ranges) <= FEWEST_RANGES:
        return Finding()
    priors = Prior.rivals(log.ids, BeaconMap(), settings, odometry.times[-1], log.vehicle)

    def finding(heard: Ranges) -> Finding:
        with suppress(NotObservable, np.linalg.LinAlgError):
            answer = estimate(odometry.spanning(heard.time), heard, priors)
            return audit(known, answer.belief)
        return Finding()

    first = finding(ranges[:AUDITED])
    if not (cause := first.objection):
        return first
    if (second := finding(ranges[len(ranges) // 2 :][-AUDITED:])).agrees:
        return second
    raise NotObservable(cause)
