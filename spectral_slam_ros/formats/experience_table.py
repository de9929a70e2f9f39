"""Experience from a table, one row a step."""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.table import Table
from spectral_slam_ros.psr.experience import Experience

CHANCE_COLUMNS = ("action_probability", "action_probabilities")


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
