"""Where a running node keeps its map, such that no run destroys another's."""

import os
from itertools import count
from pathlib import Path

from spectral_slam_ros.formats.files import blaming, write_bytes
from spectral_slam_ros.formats.map_yaml import load_map, save_map
from spectral_slam_ros.slam.beacon_map import BeaconMap


class MapStore:
    """A file is replaced only by a map that grew from it.

    Any other map gets a new name beside it.
    """

    def __init__(self, name: str) -> None:
        home = Path(os.environ.get("ROS_HOME", "~/.ros"), "range_slam", "map.yaml")
        self._named, self._wanted = bool(name), Path(name or home).expanduser().absolute()
        self._own: Path | None = None
        self._backed_up = True

    def load(self, required: bool) -> BeaconMap:
        """The named map if it exists. Later saves carry on in its file."""
        if not (required or (self._named and self._wanted.exists())):
            return BeaconMap()
        self._own, self._backed_up = self._wanted, False
        return load_map(self._wanted)

    def disown(self) -> None:
        """The next map does not grow from the last one saved."""
        self._own, self._backed_up = None, True

    def save(self, beacon_map: BeaconMap) -> Path:
        path = self._own or self._free_name()
        if not self._backed_up and path.exists():
            with blaming(path):
                write_bytes(path.with_name(path.name + ".bak"), path.read_bytes())
        save_map(path, beacon_map)
        self._own, self._backed_up = path, True
        return path

    def _free_name(self) -> Path:
        wanted = self._wanted
        names = (wanted.with_stem(f"{wanted.stem}-{n}") if n > 1 else wanted for n in count(1))
        return next(name for name in names if not name.exists())
