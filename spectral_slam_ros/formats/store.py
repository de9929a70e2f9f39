"""Where a running node keeps its map or model, such that no run destroys another's."""

import os
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import TypeVar

from spectral_slam_ros.formats.files import blaming, write_bytes

Loaded = TypeVar("Loaded")


def ros_home() -> Path:
    return Path(os.environ.get("ROS_HOME", "~/.ros")).expanduser()


class Store:
    """Writes to the wanted name or, if that is taken, to a new one beside it."""

    def __init__(self, name: str, default: str) -> None:
        self._wanted = Path(name or ros_home() / default).expanduser().absolute()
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
