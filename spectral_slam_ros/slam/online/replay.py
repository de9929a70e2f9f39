"""Run the tracker over a whole log, with its jobs done inline."""

from collections import Counter

import numpy as np

from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.vectors import wrap
from spectral_slam_ros.progress import Tally, quiet
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.log import UNSPANNED_RANGE, RangeLog
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.data.solution import Solution
from spectral_slam_ros.slam.data.tags import several_bodies, strangers
from spectral_slam_ros.slam.online.tracker import PLANAR, Tracker

BLOCK = 1000  # stamps between two calls of `progress`


def track(
    log: RangeLog,
    settings: SlamSettings | None = None,
    known: BeaconMap | None = None,
    localize: bool = False,
    progress: Tally = quiet,
) -> Solution:
    """What the node would have published, from the first fix on. Each pose uses the past alone.

    `known` is a saved map or a survey to work in; with `localize` it is left as it is.
    `progress` is told how many more of `log.stamps` are done. Raises `NotObservable` if no fix
    comes, or if the known beacons do not fit the site.
    """
    log.require_shared_clock()
    vehicle, stamps = log.vehicle, log.stamps
    if log.tags is not None and strangers(Ranges.of(log), vehicle):
        raise several_bodies(vehicle)
    tracker = Tracker(settings, known, localize, vehicle.has_odometry, log.lever_arms)
    log.require_any_of(tracker.known.beacons)
    odometry = log.odometry if log.off_plane is None else np.hstack([log.odometry, log.off_plane])
    tags = 0 * log.beacons if log.tags is None else log.tags
    poses, covariances = np.empty((len(stamps), 4)), np.empty((len(stamps), 4, 4))
    fixed = np.zeros(len(stamps), bool)
    heard = np.append(0, np.searchsorted(log.range_times, stamps, side="right"))
    for row in range(len(stamps)):
        for k in range(heard.item(row), heard.item(row + 1)):
            name, tag = log.ids[log.beacons.item(k)], log.tag_ids[tags.item(k)]
            tracker.add_range(log.range_times.item(k), name, log.ranges.item(k), tag)
        if row % BLOCK == BLOCK - 1:
            progress(BLOCK)
        if vehicle.has_odometry:
            tracker.add_odometry(stamps.item(row), *odometry[row].tolist())
        due = vehicle.has_odometry or tracker.advance(stamps.item(row))
        if due and (belief := tracker.belief):
            fixed[row] = True
            poses[row] = belief.state.item(0), belief.state.item(1), wrap(belief.yaw), belief.z
            covariances[row] = tracker.spatial_covariance()
        if job := tracker.job():
            tracker.adopt(job())
    audit = tracker.audit
    if audit.objections and (last := audit.job(tracker.intake.ids, tracker.vehicle, early=True)):
        audit.adopt(last())
    if audit.verdict:
        raise NotObservable(audit.verdict)
    if not fixed.any():
        raise NotObservable(tracker.waiting_for.removeprefix(NotObservable.PREFIX))
    tracker.dropped[UNSPANNED_RANGE] += len(log.ranges) - heard.item(-1)
    times, covariances = stamps[fixed], covariances[fixed]
    return Solution(
        *(times, poses[fixed, :3], tracker.beacon_map(), "filter"),
        covariances=covariances[:, PLANAR[0], PLANAR[1]],
        dropped=dict(tracker.dropped + Counter(log.dropped)),
        z=poses[fixed, 3],
        tilt=log.tilt_at(times),
        z_variances=covariances[:, 2, 2],
    )
