"""The /diagnostics topic, whose warnings also go to the log when they first appear."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from spectral_slam_ros.formats.messages import set_stamp
from spectral_slam_ros.nodes.common import BaseNode

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
GRACE = 3  # reports at start-up during which silence is no news


@dataclass(frozen=True)
class Status:
    name: str
    level: bytes
    message: str
    values: Mapping[str, object] = field(default_factory=dict)
    logged: bool = True


def drops(counts: Mapping[str, int]) -> dict[str, int]:
    """Counts of dropped messages by cause, as a status's values."""
    return {f"dropped: {cause}": count for cause, count in counts.items()}


class Diagnostics:
    def __init__(self, node: BaseNode, report: Callable[[], Iterable[Status]]) -> None:
        self._node, self._report = node, report
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._said: dict[str, str] = {}
        self._reports = 0
        node.every(1.0, self.publish)

    def publish(self) -> None:
        self._reports += 1
        statuses = list(self._report())
        for status in statuses:
            gist = re.sub(r"[-+\d.]+", "", status.message)  # a changing figure is not a new message
            if status.logged and self._reports > GRACE and self._said.get(status.name) != gist:
                self._said[status.name] = gist
                if status.level == OK:
                    self._node.get_logger().info(f"{status.name}: {status.message}")
                else:
                    self._node.get_logger().warning(f"{status.name}: {status.message}")
        if self._publisher.get_subscription_count():
            message = DiagnosticArray(status=[self._message(status) for status in statuses])
            set_stamp(message.header.stamp, self._node.now())
            self._publisher.publish(message)

    def _message(self, status: Status) -> DiagnosticStatus:
        values = [
            KeyValue(key=k, value=f"{v:.4g}" if isinstance(v, float) else str(v))
            for k, v in status.values.items()
        ]
        robot = self._node.get_namespace().strip("/")
        name = f"{robot}/{self._node.get_name()}: {status.name}".lstrip("/")
        return DiagnosticStatus(
            level=status.level, name=name, message=status.message, hardware_id=robot, values=values
        )
