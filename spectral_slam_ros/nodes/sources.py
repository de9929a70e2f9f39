"""Subscriptions to odometry and ranges that follow the graph, and what they have received."""

import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.adapter import Adapter, Reading
from spectral_slam_ros.formats.frames import Frames
from spectral_slam_ros.formats.messages import ODOMETRY, TRANSFORMS, Placement
from spectral_slam_ros.formats.source_settings import SourceSettings
from spectral_slam_ros.nodes.common import BaseNode, Unspun, taken
from spectral_slam_ros.nodes.slam_settings import RangeSlamSettings
from spectral_slam_ros.slam.online.clock import LEAP_AHEAD

SILENT_AFTER = 3.0  # seconds, or three of the topic's own periods if that is longer
APART = 5.0  # seconds between two clocks that should be one
DISCOVERY = 1.0  # seconds in which a publisher of odometry would have been seen
GATHER = 0.02  # seconds
LAG = 0.1  # seconds by which the odometry may pass ranges that are waiting in a queue
STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@dataclass
class Stream:
    count: int = 0
    stamp: float = 0.0
    arrival: float = 0.0  # on the steady clock
    period: float = 0.0  # between the last two arrivals
    step: float = 0.0  # and between their stamps

    def note(self, stamp: float, count: int = 1) -> None:
        now = time.monotonic()
        self.period = min(now - self.arrival, LEAP_AHEAD) if self.count else 0.0
        self.step = min(abs(stamp - self.stamp), LEAP_AHEAD) if self.count else LEAP_AHEAD
        self.count, self.stamp, self.arrival = self.count + count, stamp, now

    def is_silent(self, patience: float = SILENT_AFTER) -> bool:
        return not self.count or time.monotonic() - self.arrival > max(patience, 3 * self.period)


class Sources:
    def __init__(
        self,
        node: BaseNode,
        frames: RangeSlamSettings,
        dropped: Counter[str],
        on_odometry: Callable[[float, Placement], object],
        on_ranges: Callable[[list[Reading]], object],
    ) -> None:
        self._node, self._names, self._dropped = node, frames, dropped
        self._on_odometry, self._on_ranges = on_odometry, on_ranges
        self.settings = settings = node.declare(SourceSettings)
        self._adapter = Adapter(settings, node.resolve_topic_name, dropped, node.get_namespace())
        self.odometry, self.ranges = Stream(), Stream()
        self._lead = 0.0  # of the latest range over the odometry at its arrival
        self._offsets: deque[float] = deque(maxlen=200)  # of the latest stamps from this clock
        self.frames = ("", "")  # those that the odometry names
        self._tree, self._started = Frames(), time.monotonic()
        self._woken: dict[str, float] = {}  # when each topic was last emptied
        self._range_topics: dict[str, Callable[[Any], None]] = {}
        self._offered = False  # whether odometry has ever been
        self._static = node.create_subscription(
            TFMessage, "/tf_static", print, STATIC, callback_group=Unspun()
        )
        self.discover()

    @property
    def has_odometry(self) -> bool | None:
        """None while it is too early to say."""
        if self.settings.odometry != "auto":
            return self.settings.odometry == "required"
        if self._offered or self.odometry.count or not self.settings.odom_topic:
            return True
        return False if self.ranges.count and time.monotonic() > self._started + DISCOVERY else None

    def lever_arms(self) -> dict[str, tuple[float, float, float]]:
        find = partial(self._tree.lever_arm, self._names.base_frame, self.settings.tag_frame)
        tags = [*filter(self.settings.owns, self._adapter.tags)] or self.settings.own_tags or [""]
        return {tag: arm for tag in tags if (arm := find(tag))}

    def problems(self) -> list[str]:
        adapter, odometry, ranges, settings = (
            self._adapter,
            self.odometry,
            self.ranges,
            self.settings,
        )
        found, flowing = self._node.import_problems(), not odometry.is_silent()
        if not flowing and self.has_odometry is not False:
            topic = self._node.resolve_topic_name(settings.odom_topic or "/tf")
            link = f"transform from {self._names.odom_frame} to {self._names.base_frame}"
            found.append(f"{topic} is silent: no {ODOMETRY if settings.odom_topic else link}")
        if ranges.is_silent():
            topics = "every topic" if "/*" in adapter.patterns else ", ".join(adapter.patterns)
            found.append(f"{topics} is silent: no ranges in {settings.range_type}")
        elif flowing and abs(self._lead) > APART + odometry.step:
            found.append(f"mixed clocks: ranges are stamped {self._lead:+.1f} s from the odometry")
        offset = min(self._offsets, key=abs, default=0.0)  # a backlog passes; another clock stays
        if flowing and abs(offset) > APART:
            found.append(
                f"mixed clocks: the odometry is stamped {offset:+.1f} s from this node's time; "
                "check use_sim_time"
            )
        if settings.tag_frame not in ("", SourceSettings.tag_frame) and not self.lever_arms():
            found.append(
                f"no static transform from {self._names.base_frame} to {settings.tag_frame}"
            )
        return [*found, adapter.tag_problem] if adapter.tag_problem else found

    def odometry_time(self) -> float:
        """The present, on the odometry's clock."""
        return self._node.now() + self._adapter.clock_offset

    def discover(self) -> None:
        """Call it a few times a second."""
        node, adapter, settings = self._node, self._adapter, self.settings
        for message in taken(self._static, 1000):
            self._tree.add(message, static=True)
        if settings.odometry != "none" and settings.odom_topic:
            self._listen(settings.odom_topic, ODOMETRY, self._receive_odometry)
            self._offered |= bool(
                node.count_publishers(node.resolve_topic_name(settings.odom_topic))
            )
        elif settings.odometry != "none":
            self._listen("/tf", TRANSFORMS, self._receive_transforms)
        topics, kind = dict(node.get_topic_names_and_types()), settings.range_type
        if "/" in kind:  # a plain topic of a full type need not wait for its publisher
            full = f"{kind.split('/')[0]}/msg/{kind.split('/')[-1]}"
            topics |= {topic: [full] for topic in adapter.plain_topics}
        for topic, kinds in topics.items():
            if adapter.has_type(kinds[0]) and (named := adapter.match(topic)) is not None:
                name = adapter.plain_topics.get(topic, topic)  # as given, or it is remapped twice
                receive = partial(self._receive_ranges, topic, named)
                if self._listen(name, kinds[0], receive):
                    self._range_topics[name] = receive

    def _listen(self, topic: str, kind: str, receive: Callable[[Any], None]) -> bool:
        def receive_all(first: Any) -> None:
            receive(first)
            # Waking costs far more than a message does, so a fast topic is left to gather.
            if (early := self._woken.get(topic, 0.0) + GATHER - time.monotonic()) > 0:
                time.sleep(early)
            self._woken[topic] = time.monotonic()
            for message in self._node.backlog(topic):
                receive(message)

        return self._node.listen(topic, kind, receive_all)

    def _receive_odometry(self, message: Any) -> None:
        self.frames = message.header.frame_id, message.child_frame_id
        self._advance(*self._adapter.odometry(message, self._node.now()))

    def _receive_transforms(self, message: Any) -> None:
        names = self._names
        if all(link.child_frame_id == names.odom_frame for link in message.transforms):
            return
        self._tree.add(message)
        found = self._tree.lookup(names.odom_frame, names.base_frame)
        if found and found[0] != self.odometry.stamp:
            self._advance(self._adapter.time(found[0], self._node.now()), found[1])

    def _advance(self, stamp: float, pose: Placement) -> None:
        # After a stall, or in a fast replay, every queue is deep. Ranges that are early can wait.
        if self.ranges.stamp < stamp - LAG:
            for topic, receive in self._range_topics.items():
                for message in self._node.backlog(topic):
                    receive(message)
        self.odometry.note(stamp)
        self._offsets.append(self._adapter.clock_offset)
        self._on_odometry(stamp, pose)

    def _receive_ranges(self, topic: str, named: dict[str, str], message: Any) -> None:
        try:
            readings = self._adapter.readings(message, topic, named, self._node.now())
        except InputError as error:
            self._dropped[str(error)] += 1
            return
        if readings:
            self.ranges.note(readings[0][0], len(readings))
            self._lead = readings[0][0] - self.odometry.stamp
            self._on_ranges(readings)
