"""Write a log as a rosbag2 that Humble and everything after it can play."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from heapq import merge
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import (
    Nodetype,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.bag import full_name
from spectral_slam_ros.formats.bag_log import TRUE_BEACONS, TRUE_POSE
from spectral_slam_ros.formats.files import staged
from spectral_slam_ros.formats.messages import log_messages, nanoseconds, set_header, set_pose
from spectral_slam_ros.progress import Tally, quiet
from spectral_slam_ros.slam.data.log import RangeLog, Truth

# Jazzy's Range has one more field than Humble's, at the end, where Humble ignores it.
STORE = get_typestore(Stores.ROS2_JAZZY)
TRUTH_FRAME = "truth"
UNLIMITED = QosTime(0, 0)
LATCHED = Qos(
    QosHistory.KEEP_LAST,
    1,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    UNLIMITED,
    UNLIMITED,
    QosLiveliness.AUTOMATIC,
    UNLIMITED,
    False,
)


def write_bag(path: Path, log: RangeLog, truth: Truth, progress: Tally = quiet) -> None:
    if path.exists():
        raise InputError(f"{path} already exists; remove it or choose another name")
    events = merge(
        log_messages(log, blank), _truth_messages(truth, log.range_times[0]), key=lambda e: e[0]
    )
    connections = {}
    # Version 8 in sqlite3 is the newest that Humble reads.
    with staged(path.parent) as scratch, Writer(scratch / path.name, version=8) as writer:
        for time, topic, message in events:
            kind = message.__msgtype__
            if topic not in connections:
                offered = [LATCHED] if topic == "/tf_static" else []
                connections[topic] = writer.add_connection(
                    full_name(topic), kind, typestore=STORE, offered_qos_profiles=offered
                )
            writer.write(connections[topic], nanoseconds(time), STORE.serialize_cdr(message, kind))
            progress(1)


def blank(kind: str) -> Any:
    """A message whose fields are zero or empty, as rclpy's constructors make them."""
    return STORE.types[kind](*[make() for make in _field_makers(kind)])


@cache
def _field_makers(kind: str) -> list[Callable[[], Any]]:
    return [_maker(*field) for _, field in STORE.fielddefs[kind][1]]


def _maker(node: Nodetype, about: Any) -> Callable[[], Any]:
    if node == Nodetype.NAME:
        return partial(blank, about)
    if node == Nodetype.BASE:
        return str if about[0] == "string" else int
    (item, item_about), length = about
    return partial(np.zeros, length, item_about[0]) if item == Nodetype.BASE else list


def _truth_messages(truth: Truth, start: float) -> Iterator[tuple[float, str, Any]]:
    if truth.beacons:
        survey = blank("visualization_msgs/msg/MarkerArray")
        for index, name in enumerate(truth.beacons):
            marker = blank("visualization_msgs/msg/Marker")
            marker.id, marker.type, marker.text = index, marker.TEXT_VIEW_FACING, name
            marker.header.frame_id, marker.scale.z, marker.color.a = TRUTH_FRAME, 1.0, 1.0
            set_pose(marker.pose.position, marker.pose.orientation, truth.beacon(name, 3), 0.0)
            survey.markers.append(marker)
        yield float(min([start, *truth.times[:1]])), TRUE_BEACONS, survey
    for time, position in zip(truth.times.tolist(), truth.positions.T, strict=True):
        message = blank("geometry_msgs/msg/PoseStamped")
        set_header(message.header, time, TRUTH_FRAME)
        set_pose(message.pose.position, message.pose.orientation, position, 0.0)
        yield time, TRUE_POSE, message
