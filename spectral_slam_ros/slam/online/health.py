"""How the innovations have been: by beacon, and whether the robot is lost."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass

from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.models.losses import OUTLIER
from spectral_slam_ros.slam.online.ekf import Innovation

RECENT = 20  # ranges


@dataclass
class BeaconHealth:
    count: int = 0
    last_heard: float = 0.0
    residual: float = 0.0  # running mean of the innovations
    misfit: float = 0.0  # running share of outliers

    @property
    def disagrees(self) -> bool:
        return self.misfit > 0.6


class Health:
    def __init__(self) -> None:
        self.beacons: defaultdict[int, BeaconHealth] = defaultdict(BeaconHealth)
        self.agreement = 0  # positive while more than three ranges in four have fitted
        self.lost_since: float | None = None  # when most ranges began to be outliers
        self._needs_search = False
        self._recent: deque[tuple[float, int, bool]] = deque(maxlen=RECENT)

    def add(self, reading: Ranges, innovation: Innovation | None, mapped: bool) -> None:
        """Count a range. It has no innovation if the filter could not use it."""
        health, time = self.beacons[reading.beacon], reading.time
        health.count, health.last_heard = health.count + 1, time
        if innovation is None:
            return
        outlier = innovation.squared > OUTLIER**2
        health.residual += (innovation.value - health.residual) / 10
        health.misfit += (outlier - health.misfit) / 10
        if not mapped:  # then it is the beacon that is in doubt
            return
        self.agreement += -3 if outlier else 1
        self._recent.append((time, reading.beacon, outlier))
        if (outlier or self.lost_since is not None) and not self._needs_search:
            outliers = [time for time, _, outlier in self._recent if outlier]
            fits = Counter(beacon for _, beacon, outlier in self._recent if not outlier)
            fits.subtract(beacon for _, beacon, outlier in self._recent if outlier)
            # Two beacons that keep fitting hold the pose, however many others are blocked. But no
            # obstacle shortens a range, so each one that reads short cancels one that fits.
            short = sum(self.beacons[beacon].residual < 0 for beacon in -fits)
            if len(outliers) < 0.7 * RECENT or len(+fits) - short >= 2:
                self.lost_since = None
            elif self.lost_since is None:
                self.lost_since = outliers[0]

    def heard_since(self, time: float) -> list[int]:
        return [beacon for beacon, health in self.beacons.items() if health.last_heard > time]

    def lose(self, time: float) -> None:
        """Until a search has found it: from far off, a filter may settle where a few ranges fit."""
        self.lost_since, self._needs_search = time, True

    def found(self) -> None:
        self._recent.clear()
        self.lost_since, self._needs_search = None, False
