"""A range log from a rosbag. Only the topics that are needed are decoded."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.adapter import Adapter, Reading
from spectral_slam_ros.formats.bag import Bag, full_name, opened
from spectral_slam_ros.formats.frames import Frames
from spectral_slam_ros.formats.messages import (
    BASE_FRAME,
    ODOM_FRAME,
    ODOMETRY,
    TRANSFORMS,
    stamp_seconds,
)
from spectral_slam_ros.formats.source_settings import SourceSettings
from spectral_slam_ros.formats.suggestions import suggestions
from spectral_slam_ros.slam.data.log import RangeLog, Truth

TRUE_POSE, TRUE_BEACONS = "/truth/pose", "/truth/survey"


def read_log(path: Path, settings: SourceSettings) -> RangeLog:
    dropped: Counter[str] = Counter()
    adapter = Adapter(settings, full_name, dropped)
    poses: list[tuple[float, ...]] = []
    readings: list[Reading] = []
    early = []  # ranges that arrive before the odometry has shown which clock it is on
    frames, base = Frames(), BASE_FRAME
    with opened(path) as bag:
        wanted = settings.odom_topic and settings.odometry != "none"
        odometry = bag.topic([ODOMETRY], settings, "odom_topic") if wanted else None
        ranges = _range_topics(bag, adapter)
        static = [t for t, kind in bag.topics.items() if kind == TRANSFORMS and "tf_static" in t]
        from_tf = not odometry and settings.odometry != "none"
        tf = "/tf" if from_tf and bag.topics.get("/tf") == TRANSFORMS else None
        messages = bag.messages({odometry, tf, *ranges, *static}, dropped, settings.message_paths)
        for topic, received, message in messages:
            if topic == odometry:
                time, pose = adapter.odometry(message, received)
                poses.append((time, *pose))
                base = message.child_frame_id.lstrip("/") or base
            elif topic == tf:
                frames.add(message)
                found = frames.lookup(ODOM_FRAME, base)
                if found and found[0] and not (poses and poses[-1][0] == found[0]):
                    poses.append((adapter.time(found[0], received), *found[1]))
            elif topic in static:
                frames.add(message, static=True)
            else:
                early.append((message, topic, ranges[topic], received))
            while early and (poses or not odometry):
                readings += adapter.readings(*early.pop())
    if adapter.tag_problem:
        raise InputError(adapter.tag_problem)
    table = np.reshape(poses, (-1, 8))
    times, ids, distances, tags = zip(*readings, strict=True) if readings else ((), (), (), ())
    arms = {
        tag: arm for tag in set(tags) if (arm := frames.lever_arm(base, settings.tag_frame, tag))
    }
    return RangeLog.of(times, ids, distances, table[:, 0], table[:, 1:], dropped, tags, arms)


def read_truth(path: Path) -> Truth:
    """The truth that `convert` keeps in a bag."""
    kinds = {
        TRUE_POSE: "geometry_msgs/msg/PoseStamped",
        TRUE_BEACONS: "visualization_msgs/msg/MarkerArray",
    }
    poses, beacons, heights = [], {}, {}
    with opened(path) as bag:
        topics = [topic for topic, kind in kinds.items() if bag.topics.get(topic) == kind]
        for topic, _, message in bag.messages(topics, Counter()):
            if topic == TRUE_POSE:
                at = message.pose.position
                poses.append((stamp_seconds(message.header.stamp), at.x, at.y, at.z))
            else:
                places = {marker.text: marker.pose.position for marker in message.markers}
                beacons = {name: np.array([at.x, at.y]) for name, at in places.items()}
                heights = {name: at.z for name, at in places.items() if at.z}
    table = np.reshape(poses, (-1, 4))
    more = {"z": table[:, 3]} if table[:, 3].any() else {}
    return replace(Truth.of(table[:, 0], table[:, 1:3], beacons, **more), heights=heights)


def _range_topics(bag: Bag, adapter: Adapter) -> dict[str, dict[str, str]]:
    typed = [topic for topic, kind in bag.topics.items() if adapter.has_type(kind)]
    topics = {t: named for t in typed if (named := adapter.match(full_name(t))) is not None}
    if not topics and adapter.tag_problem:
        raise InputError(adapter.tag_problem)
    if not topics and adapter.settings.range_topics == SourceSettings.range_topics:
        topics = {topic: {} for topic in typed}
    if not topics:
        found = ", ".join(f"{topic} ({kind})" for topic, kind in sorted(bag.topics.items())[:20])
        advice = "; or ".join(suggestions(bag)) or "a driver, or the range settings"
        raise InputError(
            f"no {adapter.settings.range_type} on {', '.join(adapter.patterns)}; "
            f"try {advice}. The bag has: {found or 'no messages'}"
        )
    return topics
