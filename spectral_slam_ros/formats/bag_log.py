"""A range log from a rosbag. Only the topics that are needed are decoded."""

from collections import Counter
from pathlib import Path

import numpy as np

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.adapter import Adapter, Reading
from spectral_slam_ros.formats.bag import Bag, full_name, opened
from spectral_slam_ros.formats.messages import ODOMETRY, stamp_seconds
from spectral_slam_ros.formats.source_settings import SourceSettings
from spectral_slam_ros.slam.data.log import RangeLog, Truth

TRUE_POSE, TRUE_BEACONS = "/truth/pose", "/truth/survey"


def read_log(path: Path, settings: SourceSettings) -> RangeLog:
    dropped: Counter[str] = Counter()
    adapter = Adapter(settings, full_name, dropped)
    poses: list[tuple[float, ...]] = []
    readings: list[Reading] = []
    early = []  # ranges that arrive before the odometry has shown which clock it is on
    with opened(path) as bag:
        odometry = bag.topic([ODOMETRY], settings, "odom_topic") if settings.odom_topic else None
        ranges = _range_topics(bag, adapter)
        messages = bag.messages({odometry, *ranges}, dropped, settings.message_paths)
        for topic, received, message in messages:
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
        topics = [topic for topic, kind in kinds.items() if bag.topics.get(topic) == kind]
        for topic, _, message in bag.messages(topics, Counter()):
            if topic == TRUE_POSE:
                at = message.pose.position
                poses.append((stamp_seconds(message.header.stamp), at.x, at.y))
            else:
                places = {marker.text: marker.pose.position for marker in message.markers}
                beacons = {name: np.array([at.x, at.y]) for name, at in places.items()}
    table = np.reshape(poses, (-1, 3))
    return Truth.of(table[:, 0], table[:, 1:], beacons)


def _range_topics(bag: Bag, adapter: Adapter) -> dict[str, dict[str, str]]:
    typed = [topic for topic, kind in bag.topics.items() if adapter.has_type(kind)]
    topics = {t: named for t in typed if (named := adapter.match(full_name(t))) is not None}
    if not topics and adapter.settings.range_topics == SourceSettings.range_topics:
        topics = {topic: {} for topic in typed}
    if not topics:
        found = ", ".join(f"{topic} ({kind})" for topic, kind in sorted(bag.topics.items())[:20])
        raise InputError(
            f"no {adapter.settings.range_type} on {', '.join(adapter.patterns)}; "
            f"choose a driver or set the range settings. The bag has: {found or 'no messages'}"
        )
    return topics
