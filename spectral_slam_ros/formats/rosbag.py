"""Read rosbags: ROS 2 in sqlite3 or MCAP, and ROS 1.

Only the topics that are needed are decoded.
"""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.interfaces import Connection
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.adapter import Adapter, Reading
from spectral_slam_ros.formats.messages import stamp_seconds
from spectral_slam_ros.formats.source_settings import SourceSettings
from spectral_slam_ros.slam.log import RangeLog, Truth

ODOMETRY, RANGE = "nav_msgs/msg/Odometry", "sensor_msgs/msg/Range"
TRUE_POSE, TRUE_BEACONS = "/truth/pose", "/truth/survey"
MALFORMED = (AnyReaderError, SerdeError, AssertionError)  # which, depends on the version of rosbags
UNDECODABLE = "message cannot be decoded"


def read_log(path: Path, settings: SourceSettings) -> RangeLog:
    dropped: Counter[str] = Counter()
    adapter = Adapter(settings, full_name, dropped)
    poses: list[tuple[float, ...]] = []
    readings: list[Reading] = []
    early = []  # ranges that arrive before the odometry has shown which clock it is on
    with opened(path) as bag:
        present = [connection for connection in bag.connections if connection.msgcount]
        odometry = _odometry_topic(present, settings)
        ranges = _range_topics(present, adapter)
        chosen = [c for c in present if c.topic == odometry or c.topic in ranges]
        learn_types(bag, chosen, settings.message_paths)
        for topic, received, message in decoded(bag, chosen, dropped):
            if topic == odometry:
                poses.append(adapter.odometry(message, received))
            else:
                early.append((message, topic, ranges[topic], received))
            while early and (poses or not odometry):
                readings += adapter.readings(*early.pop())
    if adapter.tag_problem:
        raise InputError(adapter.tag_problem)
    table = np.reshape(poses, (-1, 4))
    times, ids, distances = zip(*readings, strict=True) if readings else ((), (), ())
    return RangeLog.of(times, ids, distances, table[:, 0], table[:, 1:], dropped)


def read_truth(path: Path) -> Truth:
    """The truth that `convert` keeps in a bag."""
    kinds = {
        TRUE_POSE: "geometry_msgs/msg/PoseStamped",
        TRUE_BEACONS: "visualization_msgs/msg/MarkerArray",
    }
    poses, beacons = [], {}
    with opened(path) as bag:
        chosen = [c for c in bag.connections if kinds.get(c.topic) == c.msgtype]
        for topic, _, message in decoded(bag, chosen, Counter()):
            if topic == TRUE_POSE:
                at = message.pose.position
                poses.append((stamp_seconds(message.header.stamp), at.x, at.y))
            else:
                beacons = {
                    m.text: np.array([m.pose.position.x, m.pose.position.y])
                    for m in message.markers
                }
    table = np.reshape(poses, (-1, 3))
    return Truth.of(table[:, 0], table[:, 1:], beacons)


@contextmanager
def opened(path: Path) -> Iterator[AnyReader]:
    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as bag:
            yield bag
    except InputError:
        raise
    except Exception as error:  # each storage format has its own errors for damage
        raise InputError(f"not a readable bag, perhaps truncated ({error})") from error


def decoded(
    bag: AnyReader, chosen: Sequence[Connection], dropped: Counter[str]
) -> Iterator[tuple[str, float, Any]]:
    count = 0
    for connection, received, data in bag.messages(chosen) if chosen else ():
        count += 1
        try:
            yield connection.topic, received / 1e9, _decode(bag, connection.msgtype, data)
        except MALFORMED:
            dropped[UNDECODABLE] += 1
    if count < (listed := sum(connection.msgcount for connection in chosen)):
        raise InputError(
            f"the bag is truncated: it holds {count} of the {listed} messages it lists"
        )


def _decode(bag: AnyReader, kind: str, data: bytes) -> Any:
    try:
        return bag.deserialize(data, kind)
    except MALFORMED:
        if kind != RANGE:
            raise
        # Range gained a last field, `variance`, after Humble; a bag without definitions may have
        # it.
        return bag.deserialize(data[:-4], kind)


def full_name(topic: str) -> str:
    return "/" + topic.lstrip("/")


def _odometry_topic(present: Sequence[Connection], settings: SourceSettings) -> str | None:
    topics = sorted({c.topic for c in present if c.msgtype == ODOMETRY})
    for topic in topics:
        if full_name(topic) == full_name(settings.odom_topic):
            return topic
    if not settings.odom_topic:
        return None
    if settings.odom_topic != SourceSettings.odom_topic or len(topics) > 1:
        found = ", ".join(topics) or "none"
        raise InputError(
            f"no odometry on {settings.odom_topic}; set odom_topic to one of the bag's: {found}"
        )
    return topics[0] if topics else None


def _range_topics(present: Sequence[Connection], adapter: Adapter) -> dict[str, dict[str, str]]:
    typed = {c.topic for c in present if adapter.has_type(c.msgtype)}
    topics = {t: named for t in typed if (named := adapter.match(full_name(t))) is not None}
    if not topics and adapter.settings.range_topics == SourceSettings.range_topics:
        topics = {topic: {} for topic in typed}
    if not topics:
        found = (
            ", ".join(sorted({f"{c.topic} ({c.msgtype})" for c in present})[:20]) or "no messages"
        )
        raise InputError(
            f"no {adapter.settings.range_type} on {', '.join(adapter.patterns)}; "
            f"choose a driver or set the range settings. The bag has: {found}"
        )
    return topics


def learn_types(bag: AnyReader, chosen: Sequence[Connection], paths: Sequence[str]) -> None:
    """Find the definitions that a bag does not embed, in the given or the installed packages."""
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    installed = [Path(prefix, "share") for prefix in prefixes]
    for kind in {connection.msgtype for connection in chosen} - bag.typestore.fielddefs.keys():
        package, _, name = kind.split("/")
        folders = [Path(path, "msg") for path in paths] + [
            share / package / "msg" for share in installed
        ]
        folder = next((f for f in folders if (f / f"{name}.msg").exists()), None)
        if folder is None:
            raise InputError(
                f"the bag lacks the definition of {kind}; source its workspace or set message_paths"
            )
        for file in folder.glob("*.msg"):
            bag.typestore.register(
                get_types_from_msg(file.read_text("utf-8"), f"{package}/msg/{file.stem}")
            )
