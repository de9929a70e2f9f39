"""An initial guess for the solver."""

from dataclasses import dataclass

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.parameters import Parameters


@dataclass(frozen=True)
class Guess:
    method: str
    trajectory: Trajectory  # at every odometry stamp, in the wheels' metres unless anchored
    range_scale: float = 1.0
    beacons: Array | None = None  # (d, N) with NaN for those that the guess leaves open
    anchored: bool = False  # whether it is already in the frame of the known beacons
    parameters: Parameters | None = None  # an earlier solve's, as is the noise
    noise: Noise | None = None
    only: bool = False  # whether no other guess is to be tried
    has_odometry: bool = True
