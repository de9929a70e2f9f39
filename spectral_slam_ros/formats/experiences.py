"""One entry point for every kind of experience."""

import io
from dataclasses import fields
from pathlib import Path

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.archive import read_arrays
from spectral_slam_ros.formats.files import blaming, write_bytes
from spectral_slam_ros.formats.logs import is_bag
from spectral_slam_ros.formats.table import Table
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.robot import Robot
from spectral_slam_ros.psr.settings import LearnSettings, RobotSettings

ARRAYS = {entry.name for entry in fields(Experience)}
CHANCE_COLUMNS = ("action_probability", "action_probabilities")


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


def save_array(path: Path, array: Array) -> None:
    file = io.BytesIO()
    np.save(file, array)
    write_bytes(path, file.getvalue())


def _roles(table: Table) -> tuple[list[str], list[str], list[str]]:
    """The columns of the observation, of the action, and of its probability."""
    named = [name for name in table.names if name]
    chances = [name for name in named if name in CHANCE_COLUMNS]
    actions = [name for name in named if name.startswith("action") and name not in chances]
    seen = [name for name in named if name not in (*actions, *chances, "reward", "episode", "time")]
    if not seen:
        raise InputError("no column is left for the observation")
    return seen, actions, chances


def _from_table(table: Table) -> Experience:
    seen, actions, chances = _roles(table)
    named = table.names
    # Episodes keep the order in which they first appear, and their rows are put in time order.
    episodes = table.text("episode") if "episode" in named else [""] * len(table)
    _, firsts, episode = np.unique(episodes, return_index=True, return_inverse=True)
    # A step without a time has no place in the order, so it is refused.
    times = table.numbers("time", finite=True) if "time" in named else np.arange(len(table))
    order = np.lexsort([times, firsts[episode]])

    def columns(names: list[str], words: bool = False) -> Array | None:
        if len(names) > 1:
            return np.column_stack([table.numbers(name, finite=True) for name in names])[order]
        return table.values(names[0], words)[order] if names else None

    return Experience.of(
        columns(seen, words=True),  # type: ignore[arg-type]
        columns(actions),
        columns(["reward"] * ("reward" in named)),
        np.diff(episode[order], prepend=-1) != 0,
        columns(chances[:1]),
    )
