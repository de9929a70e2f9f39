"""The learner's subscriptions, reordered by publication time for the step segmenter."""

import heapq
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any

from rclpy.subscription import Subscription

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats import sensors
from spectral_slam_ros.formats.messages import stamp_of
from spectral_slam_ros.nodes.common import DEEP, BaseNode
from spectral_slam_ros.psr.settings import RobotSettings
from spectral_slam_ros.psr.steps import StepSegmenter

REORDER_DELAY = 0.2  # seconds that a message is buffered, so that earlier ones can arrive
HAS_SENDING_TIME = hasattr(Subscription, "CallbackType")  # Humble has none, so arrival time is used

Entry = Callable[[], None]  # passes one message to the segmenter


class Recorder:
    """Each topic has its own queue, so arrival order is not enough to pair commands with frames."""

    def __init__(
        self, node: BaseNode, settings: RobotSettings, image_size: int, max_steps: int
    ) -> None:
        self._node = node
        self.segmenter = StepSegmenter(settings.step_period, max_steps)
        self.observer = sensors.Observer(settings, image_size)
        self.dropped = Counter[str]()
        self.latest: Array | None = None  # the latest observation
        self.received = Counter[str]()
        # A heap of (time sent, tie-break, time arrived, entry).
        self._waiting: list[tuple[float, int, float, Entry]] = []
        self._order = count()
        depth = DEEP if settings.sensor_type else 300  # images are large
        self._follow(settings.image_topic, self.observer.kinds, self._frame, depth)
        self._follow(settings.command_topic, sensors.COMMANDS, self._command)
        self._follow(settings.reward_topic, [sensors.REWARD], self._reward)
        for topic in sensors.COLLISION_TOPICS:
            self._follow(topic, [sensors.FLAG], self._collision)
        node.every(REORDER_DELAY / 2, self.flush)

    def flush(self, delay: float = REORDER_DELAY) -> None:
        waiting, due = self._waiting, time.monotonic() - delay
        while waiting and waiting[0][2] <= due:
            with self._counting_drops():
                heapq.heappop(waiting)[3]()

    def _follow(
        self,
        topic: str,
        kinds: Sequence[str],
        read: Callable[[Any, float], Entry],
        depth: int = DEEP,
    ) -> None:
        def receive(message: Any, sent: float) -> None:
            self.received[topic] += 1
            with self._counting_drops():
                entry = read(message, sent)
                heapq.heappush(self._waiting, (sent, next(self._order), time.monotonic(), entry))

        if HAS_SENDING_TIME:
            self._node.follow(
                topic, kinds, lambda m, info: receive(m, info["source_timestamp"] / 1e9), depth
            )
        else:
            self._node.follow(topic, kinds, lambda m: receive(m, time.time()), depth)

    @contextmanager
    def _counting_drops(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.dropped[str(error)] += 1

    def _frame(self, message: Any, sent: float) -> Entry:
        self.latest = self.observer(message)
        stamp = stamp_of(message) or self._node.now()
        return partial(self.segmenter.add_frame, sent, stamp, self.latest)

    def _command(self, message: Any, _: float) -> Entry:
        return partial(self.segmenter.add_command, *sensors.velocity(message))

    def _reward(self, message: Any, sent: float) -> Entry:
        return partial(self.segmenter.add_outcome, sent, reward=message.data)

    def _collision(self, message: Any, sent: float) -> Entry:
        return partial(self.segmenter.add_outcome, sent, blocked=message.data)
