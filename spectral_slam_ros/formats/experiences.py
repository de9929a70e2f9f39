"""One entry point for every kind of experience."""

from dataclasses import fields
from pathlib import Path

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.experience_table import _from_table, _roles
from spectral_slam_ros.formats.files import blaming
from spectral_slam_ros.formats.logs import is_bag
from spectral_slam_ros.formats.npz import read_arrays
from spectral_slam_ros.formats.table import Table
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.robot import Robot
from spectral_slam_ros.psr.settings import LearnSettings, RobotSettings

ARRAYS = {entry.name for entry in fields(Experience)}


def read_experience(source: str | Path, settings: RobotSettings | None = None) -> Experience:
    """From an .npz, a table or a rosbag. `settings` says how to cut a bag. Raises `InputError`."""
    return read_recording(Path(source), settings or RobotSettings(), LearnSettings.image_size)[0]


def read_recording(
    path: Path, settings: RobotSettings, image_size: int
) -> tuple[Experience, Robot | None]:
    """The experience and, from a bag, the robot that a model of it has to remember."""
    path = path.expanduser()
    with blaming(path):
        if is_bag(path):
            from spectral_slam_ros.formats import experience_bag

            return experience_bag.read(path, settings, image_size)
        return _from_file(path), None


def _from_file(path: Path) -> Experience:
    if path.suffix.lower() != ".npz":
        return _from_table(Table(path))
    with path.open("rb") as file:
        arrays = {name.lower(): array for name, array in read_arrays(file).items()}
    if "observations" not in arrays:
        raise InputError(f"it has no array `observations`, only {', '.join(list(arrays)[:8])}")
    for name in arrays.keys() - ARRAYS:
        if f"{name}s" in ARRAYS - arrays.keys():
            raise InputError(f"the array {name} should be named {name}s")
    return Experience.of(**{name: arrays[name] for name in ARRAYS & arrays.keys()})


def column_order(path: Path) -> list[str]:
    """The names of a table's observations and actions, in the order of their vectors; else none."""
    path = path.expanduser()
    if is_bag(path) or path.suffix.lower() == ".npz":
        return []
    seen, actions, _ = _roles(Table(path))
    return seen + actions
