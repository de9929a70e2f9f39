"""Poses that the robot is said to have, carried on by its odometry until the ranges judge them."""

from spectral_slam_ros.geometry.vectors import cos_sin, rotate, wrap
from spectral_slam_ros.slam.init.relocalization import Hint
from spectral_slam_ros.slam.models.belief import Belief
from spectral_slam_ros.slam.models.losses import OUTLIER
from spectral_slam_ros.slam.online.odometer import Pose

REACH = 3.0  # metres; by then the driving shows the heading better


class Hints:
    def __init__(self, *hints: Hint) -> None:
        self._hints = [*hints]
        self._origin: Pose | None = None
        self._taken_at: float | None = None  # the travel at which a heading was taken on trust

    def take(self, travel: float) -> None:
        """A search has succeeded, on the first hint if there was one."""
        self._taken_at = travel if self._hints else None
        self._hints.clear()

    def is_unproven(self, travel: float) -> bool:
        """Whether driving could now show that the heading which was taken is wrong."""
        return self._taken_at is not None and 0.2 < travel - self._taken_at < REACH

    def __bool__(self) -> bool:
        return bool(self._hints)

    def anchor(self, odometry: Pose) -> None:
        """They hold at the first odometry after they were given."""
        self._origin = self._origin or odometry

    def first(self, odometry: Pose) -> Hint | None:
        if not self._hints:
            return None
        hint = carried(self._hints[0], self._origin or odometry, odometry)
        if (self._origin or odometry).increment_to(odometry, [0.0] * 3).distance > REACH:
            self._hints.clear()
        return hint

    def reject(self) -> None:
        del self._hints[0]


def hint_of(belief: Belief) -> Hint:
    x, y, yaw = belief.pose_covariance.diagonal().tolist()
    return Hint(belief.xy.real, belief.xy.imag, belief.yaw, max(x, y) ** 0.5, yaw**0.5)


def same_heading(one: Belief, other: Belief) -> bool:
    return bool(wrap(one.yaw - other.yaw) ** 2 < OUTLIER**2 * other.pose_covariance[2, 2])


def carried(hint: Hint, then: Pose, now: Pose) -> Hint:
    step = then.increment_to(now, [0.0] * 3)
    x, y, _ = rotate(step.displacement, *cos_sin(hint.yaw))
    deviation = hint.deviation + step.distance * hint.yaw_deviation
    return Hint(hint.x + x, hint.y + y, hint.yaw + step.turn, deviation, hint.yaw_deviation)
