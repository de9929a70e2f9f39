"""Run the tracker over a whole log, with its jobs done inline."""

from collections import Counter

import numpy as np

from spectral_slam_ros.errors import InputError, NotObservable
from spectral_slam_ros.geometry.vectors import wrap
from spectral_slam_ros.progress import Tally, quiet
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.log import UNSPANNED_RANGE, RangeLog
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.data.solution import Solution
from spectral_slam_ros.slam.online.tracker import Tracker

BLOCK = 1000  # poses between two calls of `progress`


def track(
    log: RangeLog,
    settings: SlamSettings | None = None,
    known: BeaconMap | None = None,
    localize: bool = False,
    progress: Tally = quiet,
) -> Solution:
    """What the node would have published, from the first fix on. Each pose uses the past alone.

    `known` is a saved map or a survey to work in; with `localize` it is left as it is.
    `progress` is told how many more poses are done. Raises `NotObservable` if no fix comes, or
    if the known beacons do not fit the site.
    """
    if not len(log.odometry_times):
        raise InputError("tracking needs odometry, and the log has none; `solve` can do without")
    log.require_shared_clock()
    tracker = Tracker(settings, known, localize)
    count = len(log.odometry)
    log.require_any_of(tracker.known.beacons)
    poses = np.empty((count, 3))
    covariances = np.empty((count, 3, 3))
    fixed = np.zeros(count, bool)
    heard = np.append(0, np.searchsorted(log.range_times, log.odometry_times, side="right"))
    for row in range(count):
        for index in range(heard.item(row), heard.item(row + 1)):
            name = log.ids[log.beacons.item(index)]
            tracker.add_range(log.range_times.item(index), name, log.ranges.item(index))
        tracker.add_odometry(log.odometry_times.item(row), *log.odometry[row].tolist())
        if belief := tracker.belief:
            fixed[row] = True
            poses[row] = *belief.position, wrap(belief.yaw)
            covariances[row] = tracker.pose_covariance()
        if job := tracker.job():
            tracker.adopt(job())
        if row % BLOCK == BLOCK - 1:
            progress(BLOCK)
    if tracker.audit.objections and (last := tracker.audit.job(tracker.intake.ids, early=True)):
        tracker.audit.adopt(last())
    if tracker.audit.verdict:
        raise NotObservable(tracker.audit.verdict)
    if not fixed.any():
        raise NotObservable(tracker.waiting_for.removeprefix(NotObservable.PREFIX))
    tracker.dropped[UNSPANNED_RANGE] += len(log.ranges) - heard.item(-1)
    dropped = dict(tracker.dropped + Counter(log.dropped))
    times, beacon_map = log.odometry_times[fixed], tracker.beacon_map()
    return Solution(times, poses[fixed], beacon_map, "filter", covariances[fixed], dropped)
