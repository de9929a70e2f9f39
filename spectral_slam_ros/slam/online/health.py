"""How the innovations have been: by beacon, and whether the robot is lost."""

from collections import defaultdict, deque
from dataclasses import dataclass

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
        self._recent: deque[tuple[float, bool]] = deque(maxlen=RECENT)

    def add(self, time: float, beacon: int, innovation: Innovation | None) -> None:
        """Count a range. It has no innovation if the filter could not use it."""
        health = self.beacons[beacon]
        health.count, health.last_heard = health.count + 1, time
        if innovation is None:
            return
        outlier = innovation.squared > OUTLIER**2
        health.residual += (innovation.value - health.residual) / 10
        health.misfit += (outlier - health.misfit) / 10
        self.agreement += -3 if outlier else 1
        self._recent.append((time, outlier))
        if outlier or self.lost_since is not None:
            outliers = [time for time, outlier in self._recent if outlier]
            if len(outliers) < 0.7 * RECENT:
                self.lost_since = None
            elif self.lost_since is None:
                self.lost_since = outliers[0]

    def found(self) -> None:
        self._recent.clear()
        self.lost_since = None
