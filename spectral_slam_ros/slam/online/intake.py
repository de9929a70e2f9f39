"""Raw messages in, a clean stream of motions and measurements out."""

import heapq
import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from operator import add, sub
from typing import NamedTuple

import numpy as np

from spectral_slam_ros.geometry.vectors import Vector, cos_sin, rotate, wrap
from spectral_slam_ros.slam.data import log
from spectral_slam_ros.slam.data.odometry import (
    RECENT_STEPS,
    REST_SPAN,
    VELOCITY_SPAN,
    Increment,
    interpolation_variance,
    is_reset,
    is_rest,
)
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.models.noise import separation
from spectral_slam_ros.slam.online.ekf import Measurement, Motion
from spectral_slam_ros.slam.online.history import History

MOST_WAITING = 20_000  # ranges that are ahead of the odometry
LEAP_BACK, LEAP_AHEAD = 2.0, 120.0  # seconds; a stamp further off has to be confirmed

TOO_MANY = f"more than {log.MAX_BEACONS} beacons"
AHEAD = "range is far ahead of the odometry"
BEHIND = "range is older than the odometry"
ODD_STAMP = "odometry stamp is far from the others"


class Pose(NamedTuple):
    time: float
    position: list[float]
    yaw: float

    def increment_to(self, other: "Pose", velocity: Vector, rest: bool = False) -> Increment:
        back = cos_sin(-self.yaw)
        shift = rotate([*map(sub, other.position, self.position)], *back)
        turn, duration = other.yaw - self.yaw, other.time - self.time
        return Increment.step(shift, turn, duration, rotate(velocity, *back), rest)


class Intake:
    """Screens messages, bridges odometry resets, and holds each range until odometry spans it."""

    def __init__(self, ids: Iterable[str], dropped: Counter[str]) -> None:
        self.index = {name: index for index, name in enumerate(ids)}
        self.dropped = dropped
        self.reported: Pose | None = None  # the latest odometry, as it came
        self.reckoned = Pose(0.0, [], 0.0)  # and carried on across resets
        self.resets = 0
        self.latest: dict[int, tuple[float, float]] = {}  # each beacon's last time and range
        self._lengths: deque[float] = deque(maxlen=RECENT_STEPS)
        self._durations: deque[float] = deque(maxlen=RECENT_STEPS)
        self._velocity: list[float] = []
        self._velocity_change = 0.0  # how much the velocity changed at the last step
        self._recent: deque[Pose] = deque()  # over the last REST_SPAN, with the yaw as it came
        self._rest = False
        self._changes: deque[float] = deque(maxlen=100)  # between two ranges to one beacon
        self._travel = 0.0
        self._neighbours: dict[int, tuple[float, ...]] = {}  # last time, travel, yaw and neighbours
        self._odd_stamps: list[float] = []
        self._waiting: list[tuple[float, int, float]] = []

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(self.index)

    @property
    def rewound(self) -> bool:
        """Whether time has started again, as when a bag loops. A few late messages do not count."""
        return len(self._odd_stamps) >= 5

    def add_range(self, time: float, name: str, distance: float) -> None:
        if not log.usable_range(time, distance):
            return self._drop(log.BAD_RANGE)
        if name not in self.index and len(self.index) >= log.MAX_BEACONS:
            return self._drop(TOO_MANY)
        beacon = self.index.setdefault(name, len(self.index))
        if change := distance - self.latest.get(beacon, (0, 0))[1]:
            self._changes.append(change)
        elif not log.is_quantized(np.array(self._changes)):  # stale, even if restamped
            return self._drop(log.REPEATED_RANGE)
        self.latest[beacon] = time, distance
        heapq.heappush(self._waiting, (float(time), beacon, float(distance)))
        if len(self._waiting) > MOST_WAITING:
            self.dropped[AHEAD] += len(self._waiting[MOST_WAITING // 2 :])
            self._waiting = sorted(self._waiting)[: MOST_WAITING // 2]

    def add_odometry(self, time: float, x: float, y: float, yaw: float) -> Motion | None:
        """The motion since the last message; None if this one is dropped."""
        if not log.usable_odometry(time, x, y, yaw):
            self._drop(log.BAD_ODOMETRY)
            return None
        now, last = Pose(float(time), [float(x), float(y)], float(yaw)), self.reported
        if last and not self._in_order(time, last.time):
            return None
        self.reported = now
        if last:
            return self._advance(last, now)
        self.reckoned, self._velocity = now, [0.0] * len(now.position)
        self._recent.append(now)
        return Motion(now.increment_to(now, self._velocity))

    def measurements(self, history: History) -> Iterator[Measurement]:
        """The waiting ranges that a history's odometry now spans."""
        waiting, now, due = self._waiting, self.reckoned, []
        while waiting and waiting[0][0] <= now.time and self._durations:
            due.append(heapq.heappop(waiting))
        for time, beacon, distance in due:
            if not history.spans(time):
                self._drop(BEHIND)
                continue
            *position, yaw = history.odometry.at(time)
            # The next step is not known yet, so it is taken to swerve as much as the last did.
            age, swerve = now.time - time, self._velocity_change
            since = max(self._durations[-1] - age, 0)
            variance = interpolation_variance(swerve * since, swerve * age, len(due))
            earlier = history.odometry.at(time - VELOCITY_SPAN)
            velocity = [(p - e) / VELOCITY_SPAN for p, e in zip(position, earlier, strict=False)]
            back = now.increment_to(Pose(time, position, yaw), velocity, self._rest)
            neighbours = self._count_neighbours(beacon, distance)
            reading = Ranges(time, beacon, distance, variance, neighbours, self._rest)
            yield Measurement(reading, back, len(due))

    def _count_neighbours(self, beacon: int, distance: float) -> float:
        """The ranges that share this one's multipath, taking as many to come as have been."""
        now, _, yaw = self.reckoned
        then, travel, old_yaw, count = self._neighbours.get(beacon, (now, 0.0, yaw, 0.0))
        count *= math.exp(-separation(self._travel - travel, yaw - old_yaw, now - then, distance))
        self._neighbours[beacon] = now, self._travel, yaw, count + 1
        return 2 * count + 1

    def _in_order(self, time: float, last: float) -> bool:
        odd = self._odd_stamps
        follows = bool(odd) and 0 < time - odd[-1] < LEAP_AHEAD
        if last < time < last + LEAP_AHEAD or (time > last and follows and odd[-1] > last):
            odd.clear()
            return True
        if last - LEAP_BACK <= time <= last:
            self._drop(log.REPEATED_ODOMETRY)
        else:
            self._odd_stamps = [*odd, time] if follows else [time]
            self._drop(ODD_STAMP)
        return False

    def _advance(self, last: Pose, now: Pose) -> Motion:
        step = last.increment_to(
            now._replace(yaw=last.yaw + wrap(now.yaw - last.yaw)), self._velocity
        )
        length, duration, unseen = step.distance, step.duration, 0.0
        if is_reset(length, duration, [*now.position, now.yaw], self._lengths, self._durations):
            step = last.increment_to(last._replace(time=now.time), self._velocity)
            unseen = float(np.median(self._lengths)) ** 2
            self.resets += 1
        self._travel += step.distance
        self._lengths.append(length)
        self._durations.append(duration)

        _, position, yaw = self.reckoned
        shift = rotate(step.displacement, *cos_sin(yaw))
        position = [*map(add, position, shift)]
        step = self._held(step, Pose(now.time, position, self._recent[-1].yaw + step.turn))
        self.reckoned = Pose(now.time, position, yaw + step.turn)
        velocity = [part / duration for part in shift]
        change = min(math.dist(velocity, self._velocity), 3 * length / duration)
        # A turn within the step hides a swerve too.
        self._velocity_change, self._velocity = (
            change + step.distance * abs(step.turn) / duration,
            velocity,
        )
        return Motion(step, unseen)

    def _held(self, step: Increment, end: Pose) -> Increment:
        """The step, less the gyro's drift if the robot is at rest."""
        recent = self._recent
        recent.append(end)
        while recent[1].time <= end.time - REST_SPAN:
            recent.popleft()
        rate = (end.yaw - recent[0].yaw) / (end.time - recent[0].time)
        self._rest = is_rest(math.dist(end.position, recent[0].position), rate)
        if not self._rest:
            return step
        turn = step.turn - rate * step.duration
        return Increment.step(step.displacement, turn, step.duration, step.velocity, rest=True)

    def _drop(self, cause: str) -> None:
        self.dropped[cause] += 1
