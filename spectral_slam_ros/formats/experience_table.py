"""Experience from a table, one row a step."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.table import Table
from spectral_slam_ros.formats.table_header import NUMBER
from spectral_slam_ros.psr.experience import Experience

CHANCES = ("action_probability", "action_probabilities")
OTHER_ROLES = ("reward", "episode", "time", *CHANCES)
MOST_CHOICES = 20  # that are recognized when written as floats


def read(path: Path) -> Experience:
    table = Table(path)
    free = [name for name in table.names if name and name not in OTHER_ROLES]
    actions = [name for name in free if name.startswith("action")]
    seen = [name for name in free if name not in actions]
    if not seen:
        raise InputError("no column is left for the observation")
    order, starts = _order(table)

    def optional(*names: str) -> Array | None:
        found = (table.numbers(name, finite=True)[order] for name in names if name in table.names)
        return next(found, None)

    experience = Experience.of(
        observations=_values(table, seen, words=True)[order],
        actions=_choices(_values(table, actions))[order] if actions else None,
        rewards=optional("reward"),
        episode_starts=starts,
        action_probabilities=optional(*CHANCES),
    )
    return replace(experience, columns=(*seen, *actions))


def _order(table: Table) -> tuple[Array, Array]:
    """The rows by episode, as those first appear, then by time; and where each episode starts."""
    episodes = table.text("episode") if "episode" in table.names else np.zeros(len(table))
    _, firsts, episode = np.unique(episodes, return_index=True, return_inverse=True)
    times = table.numbers("time", finite=True) if "time" in table.names else np.arange(len(table))
    order = np.lexsort([times, firsts[episode]])
    return order, np.diff(episode[order], prepend=-1) != 0


def _values(table: Table, names: list[str], words: bool = False) -> Array:
    """Several columns are a vector. A lone one may also hold choices or symbols."""
    if len(names) > 1:
        try:
            return np.column_stack([table.numbers(name, finite=True) for name in names])
        except InputError as error:
            raise InputError(
                f"{error}; these columns make one vector: {', '.join(names)}"
            ) from None
    cells = table.text(names[0])
    if all(cell.isdecimal() and len(cell) < 18 for cell in cells):
        return np.array(cells).astype(int)
    if words and not any(map(NUMBER.fullmatch, cells)):
        return np.array(cells)
    return table.numbers(names[0], finite=True)


def _choices(actions: Array) -> Array:
    """NumPy and pandas often write choices as 0.0, 1.0, 2.0. Forces do not count up so."""
    levels = np.unique(actions)
    counts_up = levels[0] in (0, 1) and (np.diff(levels) == 1).all() and len(levels) <= MOST_CHOICES
    return actions.astype(int) if counts_up and actions.ndim == 1 else actions
