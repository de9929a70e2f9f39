"""How the ranges have been fitting: what tells the tracker to solve, or that it is lost."""

from collections import defaultdict, deque
from dataclasses import dataclass

RECENT = 20


@dataclass
class BeaconHealth:
    count: int = 0
    last_heard: float = 0.0
    residual: float = 0.0  # running mean of the reading less the prediction
    misfit: float = 0.0  # running share of implausible readings
    pending: int = 0  # readings since the last solve that it ought to hear of
    unsettled: int = 0  # all such readings since the beacon last fitted


class Health:
    def __init__(self) -> None:
        self.beacons: defaultdict[int, BeaconHealth] = defaultdict(BeaconHealth)
        self.wants_solve = False
        self._recent: deque[tuple[float, bool]] = deque(maxlen=RECENT)
        self._misfits = 0
        self.agreement = 0  # positive while more than three ranges in four have fitted

    def heard(self, beacon: int, time: float, news: bool) -> None:
        """Count a reading. It is `news` if a solve could place, settle or move its beacon."""
        health = self.beacons[beacon]
        health.count, health.last_heard = health.count + 1, time
        if news:
            health.pending += 1
            health.unsettled += 1
            # A beacon that never settles asks ever more rarely.
            self.wants_solve |= health.pending >= max(6, health.unsettled // 5)

    def fitted(self, beacon: int, time: float, residual: float, plausible: bool) -> None:
        health = self.beacons[beacon]
        health.residual += (residual - health.residual) / 10
        health.misfit += ((not plausible) - health.misfit) / 10
        if len(self._recent) == RECENT:
            self._misfits -= not self._recent[0][1]
        self._recent.append((time, plausible))
        self._misfits += not plausible
        self.agreement += 1 if plausible else -3

    def solving(self) -> None:
        self.wants_solve = False
        for health in self.beacons.values():
            health.pending = 0

    def found(self) -> None:
        self._recent.clear()
        self._misfits = 0

    @property
    def lost_since(self) -> float | None:
        """When the latest ranges began to miss, if most of them do."""
        if self._misfits < 0.7 * RECENT:
            return None
        return next(time for time, plausible in self._recent if not plausible)
