"""What every node does alike: parameters, timers, and subscriptions that follow the graph."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.callback_groups import CallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from spectral_slam_ros.settings import Settings, describe, is_list, misspellings

Group = TypeVar("Group", bound=Settings)

DEEP = 5000  # a queue that rides out a stall, even at many times real time; Fast DDS holds no more
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
RELIABLE, BEST_EFFORT = ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT


@cache
def message_type(kind: str) -> Any:
    package, _, name = kind.split("/")
    return getattr(import_module(f"{package}.msg"), name)


def make(kind: str) -> Any:
    return message_type(kind)()


def taken(subscription: Any, most: int) -> Iterator[Any]:
    for _ in range(most):
        with subscription.handle:
            found = subscription.handle.take_message(subscription.msg_type, subscription.raw)
        if found is None:
            return
        yield found[0]


class Unspun(CallbackGroup):
    """For subscriptions that are only ever `taken` from, and so need not wake the node."""

    def can_execute(self, entity: Any) -> bool:
        return False

    def beginning_execution(self, entity: Any) -> bool:
        return False

    def ending_execution(self, entity: Any) -> None:
        pass


class BaseNode(Node):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.finished = False  # set it to end the process
        self._missing_types: set[str] = set()
        self._inlets: dict[str, Any] = {}

    def listen(
        self, topic: str, kind: str, callback: Callable[..., None], depth: int = DEEP
    ) -> bool:
        """Subscribe reliably, to lose nothing, unless a best-effort publisher would not match.

        Call it again from time to time, to follow the publishers. Returns whether it subscribed.
        """
        current, publishers = self._inlets.get(topic), self.get_publishers_info_by_topic(topic)
        lossy = any(info.qos_profile.reliability == BEST_EFFORT for info in publishers)
        try:
            message = message_type(kind)
        except (ImportError, AttributeError):
            self._missing_types.add(kind)
            return False
        is_lossy = current and current.qos_profile.reliability == BEST_EFFORT
        if current and current.msg_type is message and (is_lossy or not lossy):
            return False
        if current:
            self.destroy_subscription(current)
        quality = QoSProfile(depth=depth, reliability=BEST_EFFORT if lossy else RELIABLE)
        self._inlets[topic] = self.create_subscription(message, topic, callback, quality)
        return True

    def backlog(self, topic: str, most: int = 100) -> Iterator[Any]:
        """The messages that wait on a topic that is listened to.

        The executor would build a whole wait set for each, at several times the cost of taking it.
        """
        return taken(self._inlets[topic], most)

    def follow(
        self, topic: str, kinds: Sequence[str], callback: Callable[..., None], depth: int = DEEP
    ) -> None:
        """Keep listening to a topic, in whichever of some types its publisher uses."""

        def look() -> None:
            offered = [info.topic_type for info in self.get_publishers_info_by_topic(topic)]
            for kind in kinds if len(kinds) == 1 else [k for k in kinds if k in offered][:1]:
                self.listen(topic, kind, callback, depth)

        look()
        self.every(0.25, look)

    def declare(self, group: type[Group], read_only: bool = True) -> Group:
        """Declare a group of settings as parameters, and return their values."""
        for remark in misspellings(self._parameter_overrides, group):
            self.get_logger().warning(remark)
        values = {}
        for entry in fields(group):
            # Dynamic typing lets 2 stand for 2.0. The settings check the types themselves.
            descriptor = ParameterDescriptor(
                description=describe(entry), read_only=read_only, dynamic_typing=True
            )
            default = list(entry.default) if is_list(entry) else entry.default  # type: ignore[arg-type]
            value = self.declare_parameter(entry.name, default, descriptor).value
            if is_list(entry) and not isinstance(value, str | int | float):
                value = list(value or ())  # rclpy gives an array, or None for an empty list
            values[entry.name] = value
        return group(**values)

    def import_problems(self) -> list[str]:
        return [
            f"cannot import {kind}; source its workspace" for kind in sorted(self._missing_types)
        ]

    def publishers_of(self, kinds: Mapping[str, Any]) -> dict[str, Publisher]:
        """A deep queue for each topic, given its type."""
        return {topic: self.create_publisher(kind, topic, DEEP) for topic, kind in kinds.items()}

    def now(self) -> float:
        return float(self.get_clock().now().nanoseconds / 1e9)

    def every(self, period: float, callback: Callable[[], object]) -> None:
        """A timer on the steady clock, which goes on when simulated time is absent or paused."""
        self.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def close(self) -> None:
        """Called at shutdown, while the node can still publish."""
