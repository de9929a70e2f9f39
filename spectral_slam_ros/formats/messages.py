"""A log as standard ROS messages, for the bag writer and the player alike."""

import math
import re
from collections.abc import Callable, Iterator
from heapq import merge
from typing import Any

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.geometry.rotations import padded, quaternion
from spectral_slam_ros.geometry.vectors import Vector
from spectral_slam_ros.slam.data.log import RangeLog

ODOMETRY = "nav_msgs/msg/Odometry"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
ODOM_FRAME, BASE_FRAME = "odom", "base_link"

Placement = tuple[float, float, float, float, float, float, float]  # x, y, z and a quaternion
Maker = Callable[[str], Any]  # a message with default fields, given its type's name


def set_stamp(stamp: Any, time: float) -> None:
    stamp.sec, stamp.nanosec = divmod(nanoseconds(time), 10**9)


def stamp_seconds(stamp: Any) -> float:
    return float(stamp.sec + stamp.nanosec / 1e9)


def stamp_of(message: Any) -> float:
    """Zero if it has none."""
    stamp = getattr(getattr(message, "header", None), "stamp", None)
    return stamp_seconds(stamp) if stamp else 0.0


def nanoseconds(time: float) -> int:
    whole = math.floor(time)
    return whole * 10**9 + round((time - whole) * 1e9)


def set_header(header: Any, time: float, frame: str) -> None:
    set_stamp(header.stamp, time)
    header.frame_id = frame


def placement(position: Any, orientation: Any) -> Placement:
    p, q = position, orientation
    return float(p.x), float(p.y), float(p.z), float(q.x), float(q.y), float(q.z), float(q.w)


def set_pose(
    position: Any, orientation: Any, xyz: Vector, yaw: float, roll: float = 0.0, pitch: float = 0.0
) -> None:
    """Fill in a pose or a transform. rclpy sends any number but a Python float as garbage."""
    position.x, position.y, position.z = map(float, padded(xyz))
    turn = quaternion(float(roll), float(pitch), float(yaw))
    orientation.x, orientation.y, orientation.z, orientation.w = turn


def transform(
    make: Maker, time: float, parent: str, child: str, xyz: Vector, *angles: float
) -> Any:
    """The angles are the yaw, and optionally the roll and pitch."""
    message = make(TRANSFORMS)
    link = make("geometry_msgs/msg/TransformStamped")
    set_header(link.header, time, parent)
    set_pose(link.transform.translation, link.transform.rotation, xyz, *angles)
    link.child_frame_id, message.transforms = child, [link]
    return message


def range_topics(log: RangeLog) -> list[str]:
    """By tag. A topic's name has only letters, digits and underscores."""
    if log.tag_ids == ("",):
        return ["ranges"]
    topics = [f"ranges/tag_{_token(name)}" for name in log.tag_ids]
    if len(set(topics)) < len(topics):
        raise InputError(f"the tags {', '.join(log.tag_ids)} would share a topic; rename them")
    return topics


def log_messages(log: RangeLog, make: Maker) -> Iterator[tuple[float, str, Any]]:
    """Time, topic and message, in time order."""
    for times in (log.range_times, log.odometry_times):
        if len(times) and not 0 <= times[0] <= times[-1] < 2**31:
            raise InputError(
                "ROS stamps must lie between 0 and 2^31 seconds; shift the log's times"
            )
    return merge(
        _lever_arms(log, make), _ranges(log, make), _odometry(log, make), key=lambda event: event[0]
    )


def range_message(make: Maker, time: float, beacon: str, distance: float) -> Any:
    message = make("sensor_msgs/msg/Range")
    set_header(message.header, time, beacon)
    message.range, message.max_range, message.field_of_view = distance, 1e6, math.tau
    return message


def odometry_messages(make: Maker, time: float, xy: complex, yaw: float) -> list[tuple[str, Any]]:
    return _odometry_messages(make, time, [xy.real, xy.imag], yaw)


def _odometry_messages(
    make: Maker, time: float, xyz: Vector, *angles: float
) -> list[tuple[str, Any]]:
    message = make(ODOMETRY)
    set_header(message.header, time, ODOM_FRAME)
    message.child_frame_id = BASE_FRAME
    set_pose(message.pose.pose.position, message.pose.pose.orientation, xyz, *angles)
    return [("odom", message), ("/tf", transform(make, time, ODOM_FRAME, BASE_FRAME, xyz, *angles))]


def _token(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name, flags=re.ASCII).strip("_") or "0"


def _lever_arms(log: RangeLog, make: Maker) -> Iterator[tuple[float, str, Any]]:
    start, message = float(min([*log.range_times[:1], *log.odometry_times[:1]])), make(TRANSFORMS)
    for name, arm in log.lever_arms.items():
        frame = f"tag_{_token(name)}" if any(log.tag_ids) else "tag_"
        message.transforms += transform(make, start, BASE_FRAME, frame, arm, 0.0).transforms
    if message.transforms:
        yield start, "/tf_static", message


def _ranges(log: RangeLog, make: Maker) -> Iterator[tuple[float, str, Any]]:
    topics, tags = range_topics(log), 0 * log.beacons if log.tags is None else log.tags
    readings = zip(log.range_times.tolist(), log.beacons, log.ranges.tolist(), tags, strict=True)
    for time, beacon, distance, tag in readings:
        yield time, topics[tag], range_message(make, time, log.ids[beacon], distance)


def _odometry(log: RangeLog, make: Maker) -> Iterator[tuple[float, str, Any]]:
    off_plane = 0 * log.odometry if log.off_plane is None else log.off_plane
    for time, (x, y, yaw), (z, *tilt) in zip(
        log.odometry_times.tolist(), log.odometry, off_plane, strict=True
    ):
        for topic, message in _odometry_messages(make, time, [x, y, z], yaw, *tilt):
            yield time, topic, message
