"""Experience from a table, one row a step."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.table import Table
from spectral_slam_ros.formats.table_header import NUMBER
from spectral_slam_ros.psr.experience import NO_ACTION, Experience

CHANCES = ("action_probability", "action_probabilities")
TERMINALS = ("terminal", "terminals")
OTHER_ROLES = ("reward", "episode", "time", *CHANCES, *TERMINALS)
FLAGS = {"0": 0, "0.0": 0, "false": 0, "no": 0, "1": 1, "1.0": 1, "true": 1, "yes": 1}
SUMMARIES = (
    "total",
    "totals",
    "sum",
    "grand total",
    "subtotal",
    "average",
    "mean",
)  # as an episode's name
INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200c\u200d\u2060\ufeff"))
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

    terminals = next(
        (_flags(table, name)[order] for name in TERMINALS if name in table.names), None
    )
    experience = Experience.of(
        observations=_values(table, seen, words=True)[order],
        actions=_actions(table, actions, order, starts) if actions else None,
        rewards=optional("reward"),
        episode_starts=starts,
        action_probabilities=optional(*CHANCES),
        terminals=terminals,
    )
    return replace(experience, columns=(*seen, *actions))


def _order(table: Table) -> tuple[Array, Array | None]:
    """The rows by episode, as those first appear, then by time; and where each episode starts."""
    times = table.numbers("time", finite=True) if "time" in table.names else np.arange(len(table))
    if "episode" not in table.names:
        return np.argsort(times, kind="stable"), None
    # Spreadsheets put in non-breaking and zero-width spaces, which look like none.
    names = [" ".join(cell.translate(INVISIBLE).split()) for cell in table.text("episode")]
    _, firsts, episode = np.unique(names, return_index=True, return_inverse=True)
    order = np.lexsort([times, firsts[episode]])
    order = order[np.array([name.casefold().rstrip(":") not in SUMMARIES for name in names])[order]]
    return order, np.diff(episode[order], prepend=-1) != 0


def _flags(table: Table, name: str) -> Array:
    cells = [cell.casefold() for cell in table.text(name)]
    for row, cell in enumerate(cells):
        if cell not in FLAGS:
            raise table.error(row, f"{name} is {cell!r}, and not 0, 1, false or true")
    return np.array([FLAGS[cell] for cell in cells])


def _actions(table: Table, names: list[str], order: Array, starts: Array | None) -> Array:
    """An empty or NaN action is none. So is -1 among choices, if it only ever starts an episode."""
    values = np.column_stack([table.numbers(name) for name in names])
    empty = np.isnan(values).all(axis=1)
    for row in np.flatnonzero(~np.isfinite(values).all(axis=1) & ~empty)[:1]:
        raise table.error(row, "an action is empty or not finite")
    values, empty, firsts = values[order], empty[order], np.arange(len(order)) == 0
    if starts is not None:
        firsts = starts
    for name in set(TERMINALS) & set(table.names):
        firsts = firsts | np.append(False, _flags(table, name)[order][:-1] > 0)
    for row in order[empty & ~firsts][:1]:
        raise table.error(row, "the action is empty, and this is not an episode's first row")
    none = empty | (firsts & (values[:, 0] == NO_ACTION))
    levels = np.unique(values[~none])
    if len(names) > 1 or not len(levels) or (levels % 1).any() or levels[0] < 0:
        return values
    # NumPy and pandas often write choices as 0.0, 1.0, 2.0. Forces do not count up so.
    counts_up = levels[0] in (0, 1) and (np.diff(levels) == 1).all() and len(levels) <= MOST_CHOICES
    if counts_up or (not empty.any() and _are_integers(table.text(names[0]), signed=True)):
        return np.where(none, NO_ACTION, values[:, 0]).astype(int)
    return values


def _are_integers(cells: list[str], signed: bool = False) -> bool:
    return all(
        (cell.lstrip("-") if signed else cell).isdecimal() and len(cell) < 18 for cell in cells
    )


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
    if _are_integers(cells):
        return np.array(cells).astype(int)
    if words and not any(map(NUMBER.fullmatch, cells)):
        return np.array(cells)
    return table.numbers(names[0], finite=True)
