"""One entry point for every kind of experience."""

from pathlib import Path

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats import experience_table
from spectral_slam_ros.formats.files import blaming
from spectral_slam_ros.formats.logs import is_bag
from spectral_slam_ros.formats.npz import read_arrays
from spectral_slam_ros.psr.experience import ARRAYS, Experience
from spectral_slam_ros.psr.robot import Robot
from spectral_slam_ros.psr.settings import LearnSettings, RobotSettings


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
        if path.is_dir():
            raise InputError("this folder is no bag; give a bag, a table or an .npz")
        is_npz = path.suffix.lower() == ".npz"
        return _from_npz(path) if is_npz else experience_table.read(path), None


def _from_npz(path: Path) -> Experience:
    with path.open("rb") as file:
        arrays = {name.lower(): array for name, array in read_arrays(file).items()}
    if "observations" not in arrays:
        raise InputError(f"it has no array `observations`, only {', '.join(list(arrays)[:8])}")
    for name in ARRAYS:
        if name not in arrays and name[:-1] in arrays:
            raise InputError(f"the array {name[:-1]} should be named {name}")
    return Experience.of(**{name: arrays[name] for name in ARRAYS if name in arrays})
