"""Which map a run starts from, in the node and in the commands that take its parameter file."""

from dataclasses import dataclass

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.settings import Settings, setting


@dataclass(frozen=True)
class MapSettings(Settings):
    """The first two have slam_toolbox's names."""

    mode: str = setting(
        "mapping", "Whether the map may change", choices=("mapping", "localization")
    )
    map_file_name: str = setting(
        "",
        "The map to load if it exists. The node saves to it or, if this is empty, to a new file in "
        "range_slam/ under ROS_HOME (~/.ros)",
    )
    beacons_file: str = setting(
        "", "Surveyed beacons that set the frame of a new map: beacon,x,y and optionally z"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.localize and not self.map_file_name:
            raise InputError("mode localization needs a map_file_name")

    @property
    def localize(self) -> bool:
        return self.mode == "localization"
