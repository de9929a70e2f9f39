"""What range_slam says about itself on /diagnostics."""

from collections.abc import Iterator
from dataclasses import asdict

from spectral_slam_ros.nodes.diagnostics import ERROR, OK, WARN, Status, drops
from spectral_slam_ros.nodes.slam_settings import RangeSlamSettings
from spectral_slam_ros.nodes.sources import Sources
from spectral_slam_ros.slam.data.beacon_map import SIDE_OPEN, BeaconMap
from spectral_slam_ros.slam.online.tracker import Tracker

UNHEARD_AFTER = 15.0  # seconds


def input_status(sources: Sources, tracker: Tracker, settings: RangeSlamSettings) -> Status:
    problems = sources.problems()
    level = ERROR if problems else OK
    for parameter, frame in zip(("odom_frame", "base_frame"), sources.frames, strict=True):
        if frame and frame != getattr(settings, parameter):
            problems.append(
                f"the odometry names the frame {frame}, "
                f"but {parameter} is {getattr(settings, parameter)}"
            )
            level = max(level, WARN)
    values = {
        "odometry": sources.odometry.count,
        "ranges": sources.ranges.count,
        "odometry resets": tracker.intake.odometer.resets,
        "clock steps": tracker.intake.clock.steps,
    }
    values |= drops(tracker.dropped)
    fine = (
        "odometry and ranges arrive" if tracker.has_odometry else "ranges arrive, with no odometry"
    )
    return Status("inputs", level, "; ".join(problems) or fine, values)


def tracker_statuses(tracker: Tracker) -> Iterator[Status]:
    belief, beacon_map = tracker.belief, tracker.beacon_map()
    if tracker.audit.verdict:
        yield Status("tracker", ERROR, f"wrong map: {tracker.audit.verdict}")
    elif tracker.mixed_tags:
        yield Status("tracker", ERROR, tracker.waiting_for)
    elif belief is None:
        yield Status("tracker", WARN, f"no fix yet: {tracker.waiting_for}")
    else:
        calibration = belief.calibration()
        values: dict[str, object] = {
            "solutions": tracker.solutions,
            "beacons": len(beacon_map.beacons),
            "motion": "spatial" if belief.dimension == 3 else "planar",
            "range noise": belief.noise.range,
            "multipath": belief.noise.multipath,
            "scale_ratio": calibration.scale_ratio,
            **asdict(calibration),
            "metre deviation": beacon_map.metre_deviation,
            "last solve": tracker.waiting_for or "ok",
        }
        yield Status("tracker", *_tracking_state(tracker, beacon_map), values)
    for name, index in tracker.intake.index.items():
        yield _beacon_status(tracker, beacon_map, name, index)


def _tracking_state(tracker: Tracker, beacon_map: BeaconMap) -> tuple[bytes, str]:
    if tracker.lost:
        return WARN, "lost: searching the map"
    if tracker.audit.doubts:
        return WARN, "unconfirmed: the survey may be mirrored; drive on, with turns"
    if tracker.slip.since is not None:
        return WARN, "slipping: the ranges alone carry the position"
    if not beacon_map.side_known:
        return WARN, f"tracking, but {SIDE_OPEN[beacon_map.dimension]}"
    if not beacon_map.mirror_known and not tracker.has_odometry:
        return OK, "tracking; without a survey, the map may be mirrored"
    if not beacon_map.mirror_known:
        return WARN, "tracking, but the map may be mirrored; turn both ways"
    return OK, "tracking"


def _beacon_status(tracker: Tracker, beacon_map: BeaconMap, name: str, index: int) -> Status:
    health, odometry = tracker.health.beacons[index], tracker.intake.odometer.reported
    values: dict[str, object] = {
        "ranges": health.count,
        "residual": health.residual,
        "misfit share": health.misfit,
    }
    if beacon := beacon_map.beacons.get(name):
        values |= {"x": beacon.x, "y": beacon.y, "z": beacon.z, "deviation": beacon.deviation}
    if not health.count or not odometry or odometry.time - health.last_heard > UNHEARD_AFTER:
        level, state = WARN, "silent: out of reach or dead"
    elif not beacon and name in tracker.strays:
        level, state = WARN, "not where the map or survey has it"
    elif not beacon:
        level = WARN
        state = f"held back: {beacon_map.held_back.get(name, 'not placed yet')}"
    elif health.disagrees:
        level, state = WARN, "its ranges do not fit: blocked or moved"
    else:
        moved = name in tracker.strays or (tracker.belief and name in tracker.belief.moved)
        level, state = OK, "mapped, after being moved" if moved else "mapped"
    return Status(f"beacon {name}", level, state, values, logged=False)
