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
from spectral_slam_ros.slam.data.odometry import dead_reckoning
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.data.solution import Solution
from spectral_slam_ros.slam.init import ranges_alone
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
    known = known or BeaconMap()
    log.require_shared_clock()
    log.require_any_of(known.beacons)
    log = replace(log, range_times=log.range_times - settings.range_delay)
    dropped, strays = Counter(log.dropped), dict[str, float]()
    if len(log.odometry_times):
        odometry, guess = dead_reckoning(log.odometry_times, log.odometry), None
        ranges = Ranges.along(odometry, log, dropped)
        finding = _audit(odometry, ranges, log.ids, known, settings)
        strays = dict.fromkeys(finding.strays, float(odometry.times[0]))
        prior = Prior.of(log.ids, known.without(strays), settings, log.odometry_times[-1])
        prior = prior.freeing(SQUARED_HEIGHTS, finding.heights)
    else:
        prior = ranges_alone.prior(log, known, settings)
        guess = ranges_alone.spectral_guess(log, prior.positions)
        odometry = guess.trajectory
        ranges = Ranges.along(odometry, log, dropped)

    answer = estimate(odometry, ranges, prior, guess, refine, progress)
    path = odometry.through(answer.keyframes)
    beacon_map = answer.belief.beacon_map()
    if guess:
        path = ranges_alone.facing_forward(path)
        beacon_map = replace(beacon_map, mirror_known=guess.anchored and known.mirror_known)
    unheard = {name: beacon for name, beacon in known.beacons.items() if name not in log.ids}
    beacon_map = replace(beacon_map, beacons={**beacon_map.beacons, **unheard})
    beacon_map = replace(beacon_map, moved={**strays, **beacon_map.moved})
    poses = replace(path, yaw=wrap(path.yaw)).poses
    return Solution(path.times, poses, beacon_map, answer.method, dropped=dict(+dropped))


def _audit(
    odometry: Trajectory,
    ranges: Ranges,
    ids: tuple[str, ...],
    known: BeaconMap,
    settings: SlamSettings,
) -> Finding:
    """Refuses known beacons that a log speaks against, unless its later half bears them out."""
    if len(known.beacons.keys() & ids) < 3 or len(ranges) <= FEWEST_RANGES:
        return Finding()
    prior = Prior.of(ids, BeaconMap(), settings, odometry.times[-1])

    def finding(heard: Ranges) -> Finding:
        with suppress(NotObservable, np.linalg.LinAlgError):
            answer = estimate(odometry.spanning(heard.time), heard, prior)
            return audit(known, answer.belief)
        return Finding()

    first = finding(ranges[:AUDITED])
    if not (cause := first.objection):
        return first
    if (second := finding(ranges[len(ranges) // 2 :][-AUDITED:])).agrees:
        return second
    raise NotObservable(cause)
