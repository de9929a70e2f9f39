"""The tracker's scheduling policy: when slow work is due, and which.

Solves come each time the log has grown by half, so their total cost is linear in its length.
"""

from collections import Counter
from enum import Enum, auto

SETTLED = 600  # ranges that show the noise levels well


class Phase(Enum):
    GATHERING = auto()  # data for a first map
    SEARCHING = auto()  # for the robot in a saved map
    TRACKING = auto()
    SLIPPING = auto()  # the odometry is wrong just now, and would mislead a solve
    SLIPPING_ON = auto()  # for so long that the heading may be what is wrong
    LOST = auto()


class Task(Enum):
    SOLVE = auto()  # from the filter's estimate, and from the spectral guesses if that fits ill
    REFINE = auto()  # from the filter's estimate alone
    RELOCALIZE = auto()


class Schedule:
    def __init__(self, localize: bool, wheeled: bool) -> None:
        self._localize, self._wheeled = localize, wheeled
        self._fresh, self._interval = 0, 16  # ranges since the last job, and until the next
        self._since_solve = self._solve_interval = self._failures = 0
        self._requested = False
        # Ranges that a solve could use to place, settle or move their beacon: since the last
        # job, and in all.
        self._pending: Counter[int] = Counter()
        self._unsettled: Counter[int] = Counter()

    @property
    def has_news(self) -> bool:
        return self._fresh >= 4

    def count(self, beacon: int, placed: bool, unsettled: bool) -> None:
        """A range has joined the history."""
        self._fresh += 1
        if unsettled and not self._localize:
            self._pending[beacon] += 1
            self._unsettled[beacon] += 1
            # A beacon that never settles asks ever more rarely.
            asks = self._pending[beacon] >= max(6, self._unsettled[beacon] // 5)
            self._requested |= asks and (not placed or self._fresh >= self._interval // 5)

    def request_solve(self) -> None:
        self._requested = not self._localize

    def request_search(self) -> None:
        self._fresh, self._failures = max(self._fresh, 4), 0

    def due(self, phase: Phase, history_full: bool, solving: bool) -> Task | None:
        """The task to start now, if any."""
        searching = phase in (Phase.SEARCHING, Phase.SLIPPING_ON, Phase.LOST)
        urgent = (searching or (phase is Phase.TRACKING and self._requested)) and self.has_news
        regular = self._fresh >= self._interval and phase is not Phase.SLIPPING
        if not (urgent or regular or history_full) or not (solving or searching):
            return None
        self._since_solve += self._fresh
        self._fresh, self._requested = 0, False
        self._pending.clear()
        # A solve can find the robot by new or moved beacons, but slowly: exponential back-off.
        solves_turn = solving and self._failures >= 8 and self._failures.bit_count() == 1
        if searching and (not solves_turn or self._localize or phase is Phase.SLIPPING_ON):
            return Task.RELOCALIZE
        if phase is Phase.TRACKING and self._since_solve < self._solve_interval:
            return Task.REFINE
        self._since_solve = 0
        return Task.SOLVE

    def finished(self, succeeded: bool, fixed: bool, ranges: int, knows_noise: bool) -> None:
        """A task has ended, with so many ranges in the history."""
        self._failures = 0 if succeeded else self._failures + 1
        if not fixed:
            self._interval = min(max(ranges // 8, 4), max(ranges // 12, 200))
        else:  # a map brings noise levels that a short log would only spoil
            # A bare tag soon outruns a young map, as its filter cannot improve it.
            growth = ranges // 2 if self._wheeled or ranges > 3 * SETTLED else ranges // 6
            self._interval = max(growth, SETTLED - ranges if knows_noise else 0, 50)
            # The older a map that the filter can follow, the less likely that a rival beats it.
            self._solve_interval = max(self._interval, ranges // 3, ranges - 3 * SETTLED)
