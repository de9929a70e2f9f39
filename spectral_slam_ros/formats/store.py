"""Where a running node keeps its map or model, such that no run destroys another's."""

import os
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import TypeVar

from spectral_slam_ros.formats.files import blaming, write_bytes
from spectral_slam_ros.formats.map_yaml import load_map, map_bytes
from spectral_slam_ros.slam.beacon_map import BeaconMap

Loaded = TypeVar("Loaded")


class Store:
    """Writes to the wanted name or, if that is taken, to a new one beside it."""

    def __init__(self, name: str, default: str) -> None:
        home = Path(os.environ.get("ROS_HOME", "~/.ros"), default)
        self._wanted = Path(name or home).expanduser().absolute()
        self.exists = bool(name) and self._wanted.exists()
        self._own: Path | None = None

    def read(self, parse: Callable[[bytes], Loaded]) -> Loaded:
        with blaming(self._wanted):
            return parse(self._wanted.read_bytes())

    def write(self, data: bytes) -> Path:
        wanted = self._wanted
        names = (wanted.with_stem(f"{wanted.stem}-{n}") if n > 1 else wanted for n in count(1))
        path = self._own or next(name for name in names if not name.exists())
        write_bytes(path, data)
        self._own = path
        return path


class MapStore(Store):
    """A map's file is also replaced by a map that grew from it."""

    def __init__(self, name: str) -> None:
        super().__init__(name, "range_slam/map.yaml")
        self._untouched = False  # whether the file is still the one that was loaded

    def load(self, required: bool) -> BeaconMap:
        """The named map if it exists. Later saves carry on in its file."""
        if not (required or self.exists):
            return BeaconMap()
        self._own, self._untouched = self._wanted, True
        return load_map(self._wanted)

    def disown(self) -> None:
        """The next map does not grow from the last one saved."""
        self._own, self._untouched = None, False

    def save(self, beacon_map: BeaconMap, confirmed: bool = True) -> Path:
        """Until a loaded map is `confirmed` to be this site's, saves go to a file beside it."""
        if self._untouched and not confirmed:
            write_bytes(
                aside := self._wanted.with_suffix(".unconfirmed.yaml"), map_bytes(beacon_map)
            )
            return aside
        if self._untouched and self._wanted.exists():
            write_bytes(self._wanted.with_name(self._wanted.name + ".bak"), self.read(bytes))
        self._untouched = False
        return self.write(map_bytes(beacon_map))
