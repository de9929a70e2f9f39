"""Subscriptions to odometry and ranges that follow the graph, and what they have received."""

import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.adapter import Adapter
from spectral_slam_ros.formats.messages import ODOMETRY
from spectral_slam_ros.formats.source_settings import SourceSettings
from spectral_slam_ros.nodes.common import BaseNode
from spectral_slam_ros.slam.online.intake import LEAP_AHEAD

SILENT_AFTER = 3.0  # seconds, or three of the topic's own periods if that is longer
APART = 5.0  # seconds between two clocks that should be one


@dataclass
class Stream:
    count: int = 0
    stamp: float = 0.0
    arrival: float = 0.0  # on the steady clock
    period: float = 0.0  # between the last two arrivals
    step: float = 0.0  # and between their stamps

    def note(self, stamp: float) -> None:
        now = time.monotonic()
        self.period = min(now - self.arrival, LEAP_AHEAD) if self.count else 0.0
        self.step = min(abs(stamp - self.stamp), LEAP_AHEAD) if self.count else LEAP_AHEAD
        self.count, self.stamp, self.arrival = self.count + 1, stamp, now

    @property
    def silent(self) -> bool:
        patience = max(SILENT_AFTER, 3 * self.period)
        return not self.count or time.monotonic() - self.arrival > patience


class Sources:
    def __init__(
        self,
        node: BaseNode,
        dropped: Counter[str],
        on_odometry: Callable[[float, float, float, float], object],
        on_range: Callable[[float, str, float], object],
    ) -> None:
        self._node, self._dropped = node, dropped
        self._on_odometry, self._on_range = on_odometry, on_range
        settings = node.declare(SourceSettings)
        self._adapter = Adapter(settings, node.resolve_topic_name, dropped)
        self._odom_topic = settings.odom_topic or "odom"
        self.odometry, self.ranges = Stream(), Stream()
        self._lead = 0.0  # of the latest range over the odometry at its arrival
        self._offsets: deque[float] = deque(maxlen=200)  # of the latest stamps from this clock
        self.frames = ("", "")  # those that the odometry names
        self._discover()
        node.every(0.25, self._discover)

    def problems(self) -> list[str]:
        adapter, odometry, ranges = self._adapter, self.odometry, self.ranges
        found = self._node.import_problems()
        if odometry.silent:
            topic = self._node.resolve_topic_name(self._odom_topic)
            found.append(f"{topic} is silent: no {ODOMETRY}")
        if ranges.silent:
            topics = "every topic" if adapter.patterns == ["/*"] else ", ".join(adapter.patterns)
            found.append(f"{topics} is silent: no ranges in {adapter.settings.range_type}")
        if not odometry.silent and not ranges.silent and abs(self._lead) > APART + odometry.step:
            found.append(f"mixed clocks: ranges are stamped {self._lead:+.1f} s from the odometry")
        offset = min(self._offsets, key=abs, default=0.0)  # a backlog passes; another clock stays
        if not odometry.silent and abs(offset) > APART:
            found.append(
                f"mixed clocks: the odometry is stamped {offset:+.1f} s from this node's time; "
                "check use_sim_time"
            )
        return [*found, adapter.tag_problem] if adapter.tag_problem else found

    def odometry_time(self) -> float:
        """The present, on the odometry's clock."""
        return self._node.now() + self._adapter.clock_offset

    def _discover(self) -> None:
        adapter, kind = self._adapter, self._adapter.settings.range_type
        self._node.listen(self._odom_topic, ODOMETRY, self._receive_odometry)
        topics = dict(self._node.get_topic_names_and_types())
        if "/" in kind:  # a plain topic of a full type need not wait for its publisher
            full = f"{kind.split('/')[0]}/msg/{kind.split('/')[-1]}"
            topics |= {topic: [full] for topic in adapter.plain_topics}
        for topic, kinds in topics.items():
            if adapter.has_type(kinds[0]) and (named := adapter.match(topic)) is not None:
                name = adapter.plain_topics.get(topic, topic)  # as given, or it is remapped twice
                self._node.listen(name, kinds[0], partial(self._receive_ranges, topic, named))

    def _receive_odometry(self, message: Any) -> None:
        odometry = self._adapter.odometry(message, self._node.now())
        self.odometry.note(odometry[0])
        self._offsets.append(self._adapter.clock_offset)
        self.frames = message.header.frame_id, message.child_frame_id
        self._on_odometry(*odometry)

    def _receive_ranges(self, topic: str, named: dict[str, str], message: Any) -> None:
        try:
            readings = self._adapter.readings(message, topic, named, self._node.now())
        except InputError as error:
            self._dropped[str(error)] += 1
            return
        for reading in readings:
            self.ranges.note(reading[0])
            self._lead = reading[0] - self.odometry.stamp
            self._on_range(*reading)
