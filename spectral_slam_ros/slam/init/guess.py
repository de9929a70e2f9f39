"""An initial guess for the solver."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.parameters import Parameters


@dataclass(frozen=True)
class Guess:
    method: str
    trajectory: Trajectory  # in the wheels' metres unless anchored
    range_scale: float = 1.0
    beacons: Array | None = None  # (d, N) with NaN for those that the guess leaves open
    anchored: bool = False  # whether it is already in the frame of the known beacons
    parameters: Parameters | None = None  # an earlier solve's, as is the noise
    noise: Noise | None = None
    only: bool = False  # whether no other guess is to be tried


class Guesses(Protocol):
    """Those for one log, the likeliest first, and a first look at its ranges that needs no map."""

    ranges: Ranges  # screened
    noise: float  # of a range as its neighbours predict it: a yardstick for any fit
    roughness: float  # of the ranges alone

    @property
    def first_noise(self) -> Noise: ...

    def __iter__(self) -> Iterator[Guess]: ...
