"""From stamps to a time that runs on evenly when somebody sets the clock."""

from collections import Counter
from collections.abc import Callable

from spectral_slam_ros.slam.data.log import REPEATED_ODOMETRY

LEAP_BACK, LEAP_AHEAD = 2.0, 120.0  # seconds; no delay explains a stamp that is further off
LEAST_STEP = 0.5  # seconds; a smaller one does no harm
ODD_STAMP = "odometry stamp is far from the others"


class Clock:
    """A stamp far from the last is dropped, until others follow it. Then either the clock was set,
    if the robot is where it was and nothing was heard meanwhile, or time has really moved.
    """

    def __init__(self, dropped: Counter[str]) -> None:
        self.offset = 0.0  # the time less the stamp
        self.steps = 0
        self._dropped = dropped
        self._last: float | None = None
        self._odd: list[float] = []  # stamps that follow each other, but not the last
        self._stepped = False  # whether the first of those looked like a step

    @property
    def rewound(self) -> bool:
        """Whether time has started again, as when a bag loops. A few late messages do not count."""
        return len(self._odd) >= 5 and self._odd[0] < (self._last or 0.0) - LEAP_BACK

    def admit(self, stamp: float, period: float, seamless: Callable[[], bool]) -> bool:
        """`period` is the usual one. `seamless` says whether this message follows on the last."""
        last, odd = self._last, self._odd
        if last is None or last < stamp < last + min(10 * period + LEAST_STEP, LEAP_AHEAD):
            return self._accept(stamp)
        if odd and 0 < stamp - odd[-1] < LEAP_AHEAD and (stamp > last) == (odd[-1] > last):
            odd.append(stamp)
        else:
            odd[:], self._stepped = [stamp], abs(stamp - last) > LEAST_STEP and seamless()
        if self._stepped and len(odd) == 3:
            self.offset += last + min(period, LEAST_STEP) - odd[0]
            self.steps += 1
            return self._accept(stamp)
        if not self._stepped and stamp > last and (stamp < last + LEAP_AHEAD or len(odd) > 1):
            return self._accept(stamp)
        self._dropped[REPEATED_ODOMETRY if last - LEAP_BACK <= stamp <= last else ODD_STAMP] += 1
        return False

    def _accept(self, stamp: float) -> bool:
        self._last = stamp
        self._odd.clear()
        return True
