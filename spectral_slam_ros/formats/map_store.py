"""Where range_slam keeps its map."""

from pathlib import Path

from spectral_slam_ros.formats.files import write_bytes
from spectral_slam_ros.formats.map_yaml import load_map, map_bytes
from spectral_slam_ros.formats.store import Store
from spectral_slam_ros.slam.data.beacon_map import BeaconMap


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
            aside = self._wanted.with_suffix(".unconfirmed.yaml")
            write_bytes(aside, map_bytes(beacon_map))
            return aside
        if self._untouched and self._wanted.exists():
            write_bytes(self._wanted.with_name(self._wanted.name + ".bak"), self.read(bytes))
        self._untouched = False
        return self.write(map_bytes(beacon_map))
