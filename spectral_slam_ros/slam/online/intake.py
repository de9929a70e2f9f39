"""Raw messages in, a clean stream of steps and sights out."""

import cmath
import heapq
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from spectral_slam_ros.geometry.planar import wrap
from spectral_slam_ros.geometry.trajectory import RECENT_STEPS, is_reset
from spectral_slam_ros.slam.data import log
from spectral_slam_ros.slam.data.ranges import slack
from spectral_slam_ros.slam.online.ekf import Sight, Step
from spectral_slam_ros.slam.online.history import History

MOST_WAITING = 20_000  # ranges that are ahead of the odometry
LEAP_BACK, LEAP_AHEAD = 2.0, 120.0  # seconds; a stamp further off has to be confirmed

TOO_MANY = f"more than {log.MAX_BEACONS} beacons"
AHEAD = "range is far ahead of the odometry"
BEHIND = "range is older than the odometry"
STRAY = "odometry stamp is far from the others"


@dataclass
class Odometry:
    time: float
    xy: complex
    yaw: float


class Intake:
    """Screens messages, bridges odometry resets, and holds each range until odometry spans it."""

    def __init__(self, ids: Iterable[str], dropped: Counter[str]) -> None:
        self.index = {name: index for index, name in enumerate(ids)}
        self.dropped, self.history = dropped, History()
        self.reported: Odometry | None = None  # the latest odometry, as it came
        self.resets = 0
        self._reckoned = Odometry(0.0, 0j, 0.0)  # and carried on across resets
        self._lengths: deque[float] = deque(maxlen=RECENT_STEPS)
        self._durations: deque[float] = deque(maxlen=RECENT_STEPS)
        self._velocity, self._swerve, self._duration = 0j, 0.0, 0.0
        self._strays: list[float] = []
        self._waiting: list[tuple[float, int, float]] = []
        self.latest: dict[int, tuple[float, float]] = {}  # each beacon's last time and range

    @property
    def rewound(self) -> bool:
        """Whether time has started again, as when a bag loops. A few late messages do not count."""
        return len(self._strays) >= 5

    def add_range(self, time: float, name: str, distance: float) -> None:
        if not log.usable_range(time, distance):
            return self._drop(log.BAD_RANGE)
        if name not in self.index and len(self.index) >= log.MAX_BEACONS:
            return self._drop(TOO_MANY)
        beacon = self.index.setdefault(name, len(self.index))
        if beacon in self.latest and self.latest[beacon][1] == distance:  # stale, even if restamped
            return self._drop(log.REPEATED_RANGE)
        self.latest[beacon] = time, distance
        heapq.heappush(self._waiting, (time, beacon, distance))
        if len(self._waiting) > MOST_WAITING:
            self.dropped[AHEAD] += len(self._waiting[MOST_WAITING // 2 :])
            self._waiting = sorted(self._waiting)[: MOST_WAITING // 2]

    def add_odometry(self, time: float, x: float, y: float, yaw: float) -> Step | None:
        """The step since the last message; None if this one is dropped."""
        if not log.usable_odometry(time, x, y, yaw):
            self._drop(log.BAD_ODOMETRY)
            return None
        now, last = Odometry(time, complex(x, y), yaw), self.reported
        if last is None:
            self._reckoned = Odometry(time, now.xy, yaw)
            step = Step(0j, 0.0, 0.0)
        elif self._in_order(time, last.time):
            step = self._step(last, now)
        else:
            return None
        self.reported, reckoned = now, self._reckoned
        self.history.odometry.append(time, reckoned.xy.real, reckoned.xy.imag, reckoned.yaw)
        return step

    def sights(self) -> Iterator[tuple[Sight, bool]]:
        """The waiting ranges that the odometry now spans, and whether the history kept each."""
        waiting, now, odometry = self._waiting, self._reckoned, self.history.odometry
        due = []
        while waiting and waiting[0][0] <= now.time and len(odometry) > 1:
            due.append(heapq.heappop(waiting))
        for time, beacon, distance in due:
            if time < odometry.columns[0][0]:
                self._drop(BEHIND)
                continue
            xy, yaw = odometry.at(time)
            age = now.time - time
            # The next step is not known yet, so it is taken to swerve as much as the last did.
            variance = slack(
                self._swerve * max(self._duration - age, 0), self._swerve * age, len(due)
            )
            offset = (xy - now.xy) * cmath.rect(1, -now.yaw)
            sight = Sight(beacon, distance, offset, yaw - now.yaw, age, variance, len(due))
            yield sight, self.history.add_range(time, beacon, distance, xy)

    def _in_order(self, time: float, last: float) -> bool:
        strays = self._strays
        follows = bool(strays) and 0 < time - strays[-1] < LEAP_AHEAD
        if last < time < last + LEAP_AHEAD or (time > last and follows and strays[-1] > last):
            strays.clear()
            return True
        if last - LEAP_BACK <= time <= last:
            self._drop(log.REPEATED_ODOMETRY)
        else:
            self._strays = [*strays, time] if follows else [time]
            self._drop(STRAY)
        return False

    def _step(self, last: Odometry, now: Odometry) -> Step:
        move = (now.xy - last.xy) * cmath.rect(1, -last.yaw)
        duration = now.time - last.time
        step = Step(move, wrap(now.yaw - last.yaw), duration)
        length, reckoned = abs(move), self._reckoned
        if is_reset(length, duration, now.xy, now.yaw, self._lengths, self._durations):
            step = Step(0j, 0.0, duration, float(np.median(self._lengths)) ** 2)
            self.resets += 1
        self._lengths.append(length)
        self._durations.append(duration)
        driven = step.move * cmath.rect(1, reckoned.yaw)
        bend = abs(driven) * abs(step.turn)  # a turn within the step hides a swerve too
        change = min(abs(driven / duration - self._velocity), 3 * length / duration)
        self._swerve = change + bend / duration
        self._velocity, self._duration = driven / duration, duration
        self._reckoned = Odometry(now.time, reckoned.xy + driven, reckoned.yaw + step.turn)
        return step

    def _drop(self, cause: str) -> None:
        self.dropped[cause] += 1
