"""A range log from a rosbag. Only the topics that are needed are decoded."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rosbags.interfaces import Connection

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.adapter import Adapter, Reading
from spectral_slam_ros.formats.bags import ODOMETRY, decoded, full_name, learn_types, opened
from spectral_slam_ros.formats.messages import stamp_seconds
from spectral_slam_ros.formats.source_settings import SourceSettings
from spectral_slam_ros.slam.log import RangeLog, Truth

TRUE_POSE, TRUE_BEACONS = "/truth/pose", "/truth/survey"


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
