"""What a user may tell the solver and the tracker. None of it is required."""

import math
from dataclasses import dataclass

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.settings import Settings, setting


@dataclass(frozen=True)
class SlamSettings(Settings):
    motion: str = setting(
        "auto",
        "Whether the robot keeps to one plane; with auto, the data decide",
        choices=("auto", "planar", "spatial"),
    )
    scale_from: str = setting(
        "wheels",
        "Which sensor sets the metre; two surveyed beacons overrule it",
        choices=("wheels", "ranges"),
    )
    tag_offset: tuple[float, ...] = setting(
        (), "The tag's x and y on the robot; if empty, estimated where the data shows it", "m"
    )
    tag_height: float = setting(
        0.0, "The tag's height above the floor; 0 estimates it where beacon heights are given", "m"
    )
    range_delay: float = setting(
        0.0, "How late the ranges are stamped; 0 estimates it", "s", (-60, 60)
    )
    beacon_heights: tuple[str, ...] = setting(
        (), "Known heights above the floor, each as ID=HEIGHT; others are estimated", "m"
    )
    range_noise: float = setting(0.0, "Of one range, white; 0 learns it", "m", (0, 1e3))
    step_noise: float = setting(0.0, "Of the odometry's position; 0 learns it", "m/√m", (0, 10))
    turn_noise: float = setting(0.0, "Of the odometry's heading; 0 learns it", "rad/√s", (0, 1))
    filter: str = setting(
        "joint",
        "The tracker's filter: over pose and map, or (on wheels in the plane) the thesis's with "
        "either motion model",
        choices=("joint", "nominal", "learned"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.tag_offset) not in (0, 2):
            raise InputError(f"tag_offset needs x and y, not {list(self.tag_offset)}")
        self.heights()

    def noise_levels(self) -> dict[str, float]:
        """Those that are given, by their names in `Noise`."""
        levels = {
            "range": self.range_noise,
            "step_per_metre": self.step_noise,
            "turn_per_second": self.turn_noise,
        }
        return {name: level for name, level in levels.items() if level}

    def heights(self) -> dict[str, float]:
        """`beacon_heights` by beacon id."""
        heights = {}
        for entry in self.beacon_heights:
            name, _, text = entry.rpartition("=")
            try:
                heights[name] = float(text)
            except ValueError:
                heights[name] = math.nan
            if not name or not math.isfinite(heights[name]):
                raise InputError(f"beacon_heights needs entries such as A1=2.5, not {entry!r}")
        return heights
