"""Any driver's messages as plain readings. The node and the bag reader share this.

rclpy's messages and those of rosbags have the same attributes, so one adapter serves both.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import repeat
from operator import attrgetter
from typing import Any

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.messages import Placement, placement, stamp_of
from spectral_slam_ros.formats.source_settings import SourceSettings

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
WILDCARDS = {"*": ".*", "{id}": "(?P<id>[^/]+)", "{tag}": "(?P<tag>[^/]+)"}
SAME_CLOCK = 2.0  # seconds; a stamp further from its arrival is on another clock

INVALID = "flagged invalid by the driver"
OUT_OF_RANGE = "range is outside min_range and max_range"
OTHER_TAG = "range is from another tag"

Reading = tuple[float, str, float, str]  # time, beacon, range, tag


class Adapter:
    def __init__(
        self,
        settings: SourceSettings,
        resolve: Callable[[str], str],
        dropped: Counter[str],
        namespace: str = "/",
    ) -> None:
        """`resolve` gives a plain topic name in full, as the node or the bag would."""
        self.settings, self._dropped = settings, dropped
        wild = [name for name in settings.range_topics if any(w in name for w in WILDCARDS)]
        plain = [name for name in settings.range_topics if name not in wild]
        self.plain_topics = {resolve(name): name for name in plain}
        within = namespace.rstrip("/") + "/"
        self.patterns = [*self.plain_topics, *(n if n[0] == "/" else within + n for n in wild)]
        if settings.tag and not settings.tag_field and "{tag}" not in "".join(wild):
            raise InputError(
                f"tag is {settings.tag}, but nothing says which tag a range is from; "
                "set tag_field, put {tag} in range_topics, or leave tag empty"
            )
        self._expressions = [_expression(pattern) for pattern in self.patterns]
        self._ranges = field_reader(settings.range_field)
        self._ids = field_reader(settings.id_field)
        self._flags = field_reader(settings.valid_field)
        self._statuses = field_reader(settings.status_field)
        self._tags = [field_reader(path) for path in settings.tag_field.split("+") if path]
        self.tags: dict[str, None] = {}  # those seen, in order
        self._either_end = settings.either_end  # it may also show in the topics
        self.clock_offset = 0.0  # the odometry's stamps less their arrival, if on another clock

    def has_type(self, kind: str) -> bool:
        *package, name = self.settings.range_type.split("/")
        return kind.endswith(f"/{name}") and (not package or kind.startswith(f"{package[0]}/"))

    def match(self, topic: str) -> dict[str, str] | None:
        """The id and tag in a range topic's name; None if it is not one of ours."""
        found = [match.groupdict() for e in self._expressions if (match := e.fullmatch(topic))]
        tagged = [named for named in found if "tag" in named]
        self._either_end |= len({named["tag"] for named in tagged}) > 1
        own = [named for named in tagged if self.settings.owns(named["tag"])]
        if tagged and not own:
            self.tags.setdefault(tagged[0]["tag"])
        return next(iter(own if tagged else found), None)

    def odometry(self, message: Any, received: float) -> tuple[float, Placement]:
        pose = message.pose.pose
        return self.time(stamp_of(message), received), placement(pose.position, pose.orientation)

    def time(self, stamp: float, received: float) -> float:
        """Of an odometry message."""
        time = stamp or received
        self.clock_offset = time - received if abs(time - received) > SAME_CLOCK else 0.0
        return time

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
            found = self._ranges_in(message, named)
            tag = named.get("tag") or "+".join(
                str(v) for read in self._tags for v in read(message)[:1]
            )
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(
                f"the field settings do not fit the messages on {topic}: {error}"
            ) from error
        readings = []
        for name, distance in found:
            own = tag
            if settings.either_end and not settings.owns(tag) and settings.owns(name):
                own, name = name, tag
            self.tags.setdefault(own)
            # A range between two of the robot's own tags is to no beacon.
            if settings.owns(own) and not (self._either_end and settings.owns(name)):
                readings.append((time, name or topic, distance, own))
            else:
                self._dropped[OTHER_TAG] += 1
        return readings

    @property
    def tag_problem(self) -> str:
        """What is wrong with the choice of tag, if anything."""
        tag, seen = self.settings.tag, ", ".join(filter(None, self.tags))
        if not tag and self._either_end and self.tags:
            return f"the ranges are between several tags ({seen}); set tag to the robot's own"
        if tag and self.tags and not any(map(self.settings.owns, self.tags)):
            return f"no range is from tag {tag}, " + (
                f"only from {seen}" if seen else "as none names one"
            )
        return ""

    def _ranges_in(self, message: Any, named: dict[str, str]) -> list[tuple[str, float]]:
        """The beacons and metres that the driver vouches for."""
        settings, ranges = self.settings, self._ranges(message)
        if "id" in named or not settings.id_field:
            ids: Sequence[Any] = [named.get("id", "")]
        else:
            ids = range(len(ranges)) if settings.id_field == "index" else self._ids(message)
        if len(ids) != len(ranges):
            raise ValueError(f"it has {len(ranges)} ranges and {len(ids)} ids")
        flags, codes = self._flags(message) or repeat(True), self._statuses(message) or repeat(0)
        # Some drivers leave both limits at zero.
        least, most = getattr(message, "min_range", 0), getattr(message, "max_range", 0)
        found = []
        for name, distance, valid, code in zip(map(str, ids), ranges, flags, codes, strict=False):
            if not valid or code or (name and name == settings.unknown_id):
                self._dropped[INVALID] += 1
            elif distance < least or distance > most > least:
                self._dropped[OUT_OF_RANGE] += 1
            else:
                found.append((name, float(distance) * METRES[settings.range_unit]))
        return found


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
    if "|" in path:
        first, _, others = path.partition("|")
        name, own, other = re.split(r"[.\[]", first)[0], field_reader(first), field_reader(others)
        return lambda message: (own if hasattr(message, name) else other)(message)
    outer, array, inner = path.partition("[]")
    field = attrgetter(outer)
    if not array:
        return lambda message: [field(message)]
    if not inner:
        return lambda message: list(field(message))
    rest = field_reader(inner.lstrip("."))
    return lambda message: [value for item in field(message) for value in rest(item)]
