"""What a robot remembers of itself from one start to the next."""

import math
from dataclasses import dataclass

from spectral_slam_ros.geometry.vectors import wrap
from spectral_slam_ros.slam.data.beacon_map import Calibration
from spectral_slam_ros.slam.init.relocalization import Hint
from spectral_slam_ros.slam.online.hints import carried
from spectral_slam_ros.slam.online.odometer import Pose


@dataclass(frozen=True)
class LastPose:
    pose: Hint | None  # None while it was lost
    odometry: Pose  # as reported at the time
    still: bool
    calibration: Calibration

    def hints(self, odometry: Pose) -> list[Hint]:
        """For a new start, given its first odometry.

        If only the node was restarted, the odometry tells of all that happened since. If that has
        begun again at its origin, the pose holds unless the robot was moving: it may have turned.
        """
        if self.pose is None:
            return []
        restarted = math.hypot(*odometry.position) < 0.02 and not is_near(odometry, self.odometry)
        onward = [] if restarted else [carried(self.pose, self.odometry, odometry)]
        return onward + [self.pose] * self.still

    def differs(self, other: "LastPose") -> bool:
        """By enough to be worth writing down."""
        if self.pose is None or other.pose is None:
            return self.pose != other.pose
        own, theirs = (Pose(0.0, [p.x, p.y], p.yaw) for p in (self.pose, other.pose))
        return not (is_near(own, theirs, 0.05) and is_near(self.odometry, other.odometry, 0.05))


def is_near(one: Pose, other: Pose, metres: float = 0.005) -> bool:
    return bool(
        math.dist(one.position, other.position) < metres and abs(wrap(one.yaw - other.yaw)) < 0.01
    )
