"""Raw messages in, a clean stream of motions and measurements out."""

import heapq
import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from statistics import fmean, median

import numpy as np

from spectral_slam_ros.slam.data import log
from spectral_slam_ros.slam.data.odometry import VELOCITY_SPAN
from spectral_slam_ros.slam.data.ranges import BURST, FEWEST_IN_BURST, Ranges
from spectral_slam_ros.slam.models.noise import separation
from spectral_slam_ros.slam.online.clock import LEAST_STEP, Clock
from spectral_slam_ros.slam.online.ekf import Measurement, Motion
from spectral_slam_ros.slam.online.history import History
from spectral_slam_ros.slam.online.odometer import Odometer, Pose

MOST_WAITING = 20_000  # ranges that are ahead of the odometry

TOO_MANY = f"more than {log.MAX_BEACONS} beacons or {log.MAX_TAGS} tags"
AHEAD = "range is far ahead of the odometry"
BEHIND = "range is older than the odometry"


@dataclass
class Link:
    """One tag's ranges to one beacon."""

    time: float = -math.inf  # of the latest, as is the range
    range: float = 0.0
    period: float = BURST  # a running mean
    burst: list[tuple[float, float]] = field(default_factory=list)
    place: tuple[float, float, float] | None = None  # the time, travel and yaw of the latest
    neighbours: float = 0.0


class Intake:
    """Screens messages, and holds each range until the odometry spans it."""

    def __init__(self, ids: Iterable[str], dropped: Counter[str], has_odometry: bool) -> None:
        self._measured = has_odometry  # otherwise a pose only marks the time, and the pace
        self.index = {name: index for index, name in enumerate(ids)}
        self.tags: dict[str, int] = {}
        self.links: dict[tuple[int, int], Link] = {}  # by beacon and tag
        self.dropped = dropped
        self.clock, self.odometer = Clock(dropped), Odometer()
        self._changes: deque[float] = deque(maxlen=100)  # between two ranges of one link
        self._quantized, self._repeats = False, 0
        self._waiting: list[tuple[float, int, int, float]] = []

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(self.index)

    def add_range(self, stamp: float, name: str, distance: float, tag: str) -> None:
        if not log.usable_range(stamp, distance):
            return self._drop(log.BAD_RANGE)
        index, tags = self.index, self.tags
        if (name not in index and len(index) >= log.MAX_BEACONS) or (
            tag not in tags and len(tags) >= log.MAX_TAGS
        ):
            return self._drop(TOO_MANY)
        key = index.setdefault(name, len(index)), tags.setdefault(tag, len(tags))
        link = self.links.get(key) or self.links.setdefault(key, Link())
        if change := distance - link.range:
            self._changes.append(change)
        elif self._is_stale():  # even if restamped
            return self._drop(log.REPEATED_RANGE)
        time = float(stamp) + self.clock.offset
        link.period += (min(abs(time - link.time), BURST) - link.period) / 4
        link.time, link.range = time, float(distance)
        if link.burst and abs(time - link.burst[0][0]) >= BURST:
            times, distances = zip(*link.burst, strict=True)
            self._hold(fmean(times), *key, median(distances))
            link.burst.clear()
        if link.period < BURST / FEWEST_IN_BURST:
            link.burst.append((time, link.range))
        else:
            self._hold(time, *key, link.range)

    def add_odometry(self, pose: Pose) -> Motion | None:
        """The motion since the last message; None if this one is dropped."""
        clock, odometer, stamp = self.clock, self.odometer, pose.time
        if not log.usable_odometry(stamp, *pose.position, pose.yaw, pose.roll, pose.pitch):
            self._drop(log.BAD_ODOMETRY)
            return None
        offset, last = clock.offset, odometer.reckoned.time

        def seamless() -> bool:
            gap = last + LEAST_STEP, stamp + offset - LEAST_STEP
            heard = any(gap[0] < time < gap[1] for time, *_ in self._waiting)
            return (odometer.continues(pose) or not self._measured) and not heard

        if not clock.admit(stamp, odometer.period if self._measured else math.inf, seamless):
            return None
        if step := clock.offset - offset:  # some ranges were on the new clock already
            self._waiting = sorted(
                (min(time, time + step, key=lambda t: abs(t - last)), *rest)  # type: ignore[misc]
                for time, *rest in self._waiting
            )
        return odometer.advance(pose._replace(time=stamp + clock.offset) if clock.offset else pose)

    def measurements(self, history: History) -> Iterator[Measurement]:
        """The waiting ranges that a history's odometry now spans."""
        waiting, odometer, now, due = self._waiting, self.odometer, self.odometer.reckoned, []
        while waiting and waiting[0][0] <= now.time and odometer.period < math.inf:
            due.append(heapq.heappop(waiting))
        for time, beacon, tag, distance in due:
            if not history.spans(time):
                self._drop(BEHIND)
                continue
            *position, yaw, roll, pitch = history.odometry.at(time)
            earlier = history.odometry.at(time - VELOCITY_SPAN)
            velocity = [(p - e) / VELOCITY_SPAN for p, e in zip(position, earlier, strict=False)]
            back = now.increment_to(Pose(time, position, yaw), velocity, odometer.resting)
            variance = odometer.interpolation_variance(time, len(due)) if self._measured else 0.0
            neighbours = self._count_neighbours(self.links[beacon, tag], distance)
            reading = Ranges(
                time, beacon, distance, variance, neighbours, odometer.resting, True, tag
            )
            if roll or pitch:
                reading.roll, reading.pitch = roll, pitch
            yield Measurement(reading, back, len(due))

    def _is_stale(self) -> bool:
        """Whether a repeated range is not just one from a radio that rounds."""
        if self._repeats % 20 == 0 or len(self._changes) < 100:
            self._quantized = log.is_quantized(np.array(self._changes))
        self._repeats += 1
        return not self._quantized

    def _hold(self, time: float, beacon: int, tag: int, distance: float) -> None:
        heapq.heappush(self._waiting, (time, beacon, tag, distance))
        if len(self._waiting) > MOST_WAITING:
            self.dropped[AHEAD] += len(self._waiting[MOST_WAITING // 2 :])
            self._waiting = sorted(self._waiting)[: MOST_WAITING // 2]

    def _count_neighbours(self, link: Link, distance: float) -> float:
        """The ranges that share this one's multipath, taking as many to come as have been."""
        now, travel, yaw = (
            self.odometer.reckoned.time,
            self.odometer.travel,
            self.odometer.reckoned.yaw,
        )
        then, old_travel, old_yaw = link.place or (now, travel, yaw)
        apart = separation(travel - old_travel, yaw - old_yaw, now - then, distance)
        link.place, link.neighbours = (now, travel, yaw), link.neighbours * math.exp(-apart) + 1
        return 2 * link.neighbours - 1

    def _drop(self, cause: str) -> None:
        self.dropped[cause] += 1
