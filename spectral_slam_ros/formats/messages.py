"""A log as standard ROS messages, for the bag writer and the player alike."""

import math
from collections.abc import Callable, Iterator
from heapq import merge
from typing import Any

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.slam.data.log import RangeLog

ODOMETRY = "nav_msgs/msg/Odometry"
ODOM_FRAME, BASE_FRAME = "odom", "base_link"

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


def set_planar(position: Any, orientation: Any, xy: complex, yaw: float) -> None:
    """Fill in a pose or a transform. rclpy sends any number but a Python float as garbage."""
    position.x, position.y = float(xy.real), float(xy.imag)
    orientation.z = math.sin(yaw / 2)
    orientation.w = math.cos(yaw / 2)


def transform(make: Maker, time: float, parent: str, child: str, xy: complex, yaw: float) -> Any:
    message = make("tf2_msgs/msg/TFMessage")
    link = make("geometry_msgs/msg/TransformStamped")
    set_header(link.header, time, parent)
    set_planar(link.transform.translation, link.transform.rotation, xy, yaw)
    link.child_frame_id, message.transforms = child, [link]
    return message


def log_messages(log: RangeLog, make: Maker) -> Iterator[tuple[float, str, Any]]:
    """Time, topic and message, in time order."""
    for times in (log.range_times, log.odometry_times):
        if len(times) and not 0 <= times[0] <= times[-1] < 2**31:
            raise InputError(
                "ROS stamps must lie between 0 and 2^31 seconds; shift the log's times"
            )
    return merge(_ranges(log, make), _odometry(log, make), key=lambda event: event[0])


def range_message(make: Maker, time: float, beacon: str, distance: float) -> Any:
    message = make("sensor_msgs/msg/Range")
    set_header(message.header, time, beacon)
    message.range, message.max_range, message.field_of_view = distance, 1e6, math.tau
    return message


def odometry_messages(make: Maker, time: float, xy: complex, yaw: float) -> list[tuple[str, Any]]:
    message = make(ODOMETRY)
    set_header(message.header, time, ODOM_FRAME)
    message.child_frame_id = BASE_FRAME
    set_planar(message.pose.pose.position, message.pose.pose.orientation, xy, yaw)
    return [("odom", message), ("/tf", transform(make, time, ODOM_FRAME, BASE_FRAME, xy, yaw))]


def _ranges(log: RangeLog, make: Maker) -> Iterator[tuple[float, str, Any]]:
    readings = zip(log.range_times.tolist(), log.beacons, log.ranges.tolist(), strict=True)
    for time, beacon, distance in readings:
        yield time, "ranges", range_message(make, time, log.ids[beacon], distance)


def _odometry(log: RangeLog, make: Maker) -> Iterator[tuple[float, str, Any]]:
    for time, (x, y, yaw) in zip(log.odometry_times.tolist(), log.odometry, strict=True):
        for topic, message in odometry_messages(make, time, complex(x, y), yaw):
            yield time, topic, message
