"""Any driver's messages as plain readings. The node and the bag reader share this.

rclpy's messages and those of rosbags have the same attributes, so one adapter serves both.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import repeat
from operator import attrgetter
from typing import Any

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.messages import stamp_of
from spectral_slam_ros.formats.source_settings import SourceSettings

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
WILDCARDS = {"*": ".*", "{id}": "(?P<id>[^/]+)", "{tag}": "(?P<tag>[^/]+)"}
SAME_CLOCK = 2.0  # seconds; a stamp further from its arrival is on another clock

INVALID = "flagged invalid by the driver"
OTHER_TAG = "range is from another tag"

Reading = tuple[float, str, float]  # time, beacon, range


class Adapter:
    def __init__(
        self, settings: SourceSettings, resolve: Callable[[str], str], dropped: Counter[str]
    ) -> None:
        """`resolve` gives a plain topic name in full, as the node or the bag would."""
        self.settings, self._dropped = settings, dropped
        wild = [name for name in settings.range_topics if any(w in name for w in WILDCARDS)]
        plain = [name for name in settings.range_topics if name not in wild]
        self.plain_topics = {resolve(name): name for name in plain}
        self.patterns = [*self.plain_topics, *("/" + name.lstrip("/") for name in wild)]
        self._expressions = [_expression(pattern) for pattern in self.patterns]
        self._ranges = field_reader(settings.range_field)
        self._ids = field_reader(settings.id_field)
        self._flags = field_reader(settings.valid_field)
        self._tags = field_reader(settings.tag_field)
        self.tags: dict[str, None] = {}  # those seen, in order
        self.clock_offset = 0.0  # the odometry's stamps less their arrival, if on another clock

    def has_type(self, kind: str) -> bool:
        *package, name = self.settings.range_type.split("/")
        return kind.endswith(f"/{name}") and (not package or kind.startswith(f"{package[0]}/"))

    def match(self, topic: str) -> dict[str, str] | None:
        """The id and tag in a range topic's name; None if it is not one of ours."""
        for expression in self._expressions:
            found = expression.fullmatch(topic)
            if found and self.settings.tag in ("", found.groupdict().get("tag", self.settings.tag)):
                return found.groupdict()
        return None

    def odometry(self, message: Any, received: float) -> tuple[float, float, float, float]:
        """Time, x, y and yaw."""
        time = stamp_of(message) or received
        self.clock_offset = time - received if abs(time - received) > SAME_CLOCK else 0.0
        position, q = message.pose.pose.position, message.pose.pose.orientation
        sin, cos = 2 * (q.w * q.z + q.x * q.y), q.w * q.w + q.x * q.x - q.y * q.y - q.z * q.z
        return time, position.x, position.y, math.atan2(sin, cos) if sin or cos else math.nan

    def readings(
        self, message: Any, topic: str, named: dict[str, str], received: float
    ) -> list[Reading]:
        """The ranges in a message.

        Without a stamp they take its arrival, on the odometry's clock.
        """
        settings = self.settings
        stamp = stamp_of(message) if settings.range_time == "header" else 0.0
        time = stamp or received + self.clock_offset
        try:
            ranges = self._ranges(message)
            if "id" in named or not settings.id_field:
                ids: Sequence[Any] = [named.get("id", "")]
            else:
                ids = range(len(ranges)) if settings.id_field == "index" else self._ids(message)
            if len(ids) != len(ranges):
                raise ValueError(f"it has {len(ranges)} ranges and {len(ids)} ids")
            flags = self._flags(message) or repeat(True)
            tag = named.get("tag") or str(next(iter(self._tags(message)), ""))
            found = [
                (time, str(name) or topic, float(distance) * METRES[settings.range_unit])
                for name, distance, valid in zip(ids, ranges, flags, strict=False)
                if valid
            ]
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(
                f"the field settings do not fit the messages on {topic}: {error}"
            ) from error
        if len(found) < len(ranges):
            self._dropped[INVALID] += len(ranges) - len(found)
        if tag:
            self.tags.setdefault(tag)
            if tag != (settings.tag or next(iter(self.tags))):
                self._dropped[OTHER_TAG] += len(found)
                return []
        return found

    @property
    def tag_problem(self) -> str:
        """What is wrong with the choice of tag, if anything."""
        tag, seen = self.settings.tag, ", ".join(self.tags)
        if not tag and len(self.tags) > 1:
            return f"the ranges come from several tags ({seen}); set tag to the robot's own"
        if tag and seen and tag not in self.tags:
            return f"no range is from tag {tag}, only from {seen}"
        return ""


def _expression(pattern: str) -> re.Pattern[str]:
    expression = re.escape(pattern)
    for wildcard, meaning in WILDCARDS.items():
        expression = expression.replace(re.escape(wildcard), meaning)
    try:
        return re.compile(expression)
    except re.error:
        raise InputError(
            f"range topic {pattern} may hold {{id}} and {{tag}} only once each"
        ) from None


def field_reader(path: str) -> Callable[[Any], list[Any]]:
    """A reader of the values at a field path, in which [] steps through an array."""
    if not path:
        return lambda message: []
    outer, array, inner = path.partition("[]")
    field = attrgetter(outer)
    if not array:
        return lambda message: [field(message)]
    if not inner:
        return lambda message: list(field(message))
    rest = field_reader(inner.lstrip("."))
    return lambda message: [value for item in field(message) for value in rest(item)]
