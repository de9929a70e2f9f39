"""The layout of the camera arena. The defaults are those of thesis 8.3.1."""

from dataclasses import dataclass

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.settings import Settings, setting

RADIUS = 2.0  # of the robot


@dataclass(frozen=True)
class ArenaSettings(Settings):
    width: float = setting(45.0, "From west to east", "units", (10, 1000))
    depth: float = setting(45.0, "From south to north", "units", (10, 1000))
    obstacles: tuple[float, ...] = setting(
        (22.5, 22.5, 9.0, 9.0), "Boxes, each as centre x, y, width and depth", "units"
    )
    wall_colours: tuple[int, ...] = setting(
        (0, 0, 255, 255, 0, 0, 0, 255, 0, 255, 255, 0),
        "Red, green and blue of the north (the goal), east, south and west walls",
        within=(0, 255),
    )
    other_colours: tuple[int, ...] = setting(
        (255, 0, 255, 90, 90, 90, 230, 230, 230),
        "Those of the obstacles, the floor and the sky",
        within=(0, 255),
    )
    collision_cost: float = setting(
        100.0, "Taken from the reward when the robot bumps", within=(0, 1e6)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.obstacles) % 4 or (len(self.wall_colours), len(self.other_colours)) != (12, 9):
            raise InputError("obstacles needs 4 numbers a box, wall_colours 12 and other_colours 9")
