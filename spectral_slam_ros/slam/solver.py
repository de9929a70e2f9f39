"""The batch solver: the best path and map from a whole log."""

from dataclasses import replace

from spectral_slam_ros.geometry.planar import rows, wrap
from spectral_slam_ros.geometry.trajectory import Path
from spectral_slam_ros.progress import Progress, quiet
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.log import RangeLog
from spectral_slam_ros.slam.data.ranges import Readings
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.data.solution import Solution
from spectral_slam_ros.slam.init import ranges_alone
from spectral_slam_ros.slam.models.parameters import Prior
from spectral_slam_ros.slam.online.audit import audit_log
from spectral_slam_ros.slam.pipeline import estimate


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
    if len(log.odometry_times):
        prior, guess = Prior.of(log.ids, known, settings), None
        drive = Path.from_odometry(log.odometry_times, log.odometry)
    else:
        prior = ranges_alone.prior(log, known, settings)
        guess = ranges_alone.spectral_start(log, prior.positions)
        drive = guess.path
    readings = Readings.along(drive, log)
    if not guess:
        audit_log(drive, readings, log.ids, known, settings)

    answer = estimate(drive, readings, prior, guess, refine, progress)
    path = drive.through(answer.keys)
    beacon_map = answer.belief.beacon_map()
    if guess:
        path = ranges_alone.facing_forward(path)
        beacon_map = replace(beacon_map, mirror_known=guess.anchored)
    unheard = {name: beacon for name, beacon in known.beacons.items() if name not in log.ids}
    beacon_map = replace(beacon_map, beacons={**beacon_map.beacons, **unheard})
    return Solution(path.times, rows(path.xy, wrap(path.yaw)), beacon_map, answer.method)
