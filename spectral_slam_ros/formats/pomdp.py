"""Cassandra's .pomdp format."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.files import blaming, read_text
from spectral_slam_ros.psr.pomdp import EVERY, Pomdp, Reward

MOST_CELLS = 100_000_000  # of the transition or the observation table
SUM_TOLERANCE = 0.011  # files round their probabilities, some to two digits
# A word that follows a colon is a name, even if it is spelt like a keyword.
KEYWORD = re.compile(
    r"(?<!\S)(?<!:[ \t])(discount|values|states|actions|observations"
    r"|start(?:\s+(?:in|ex)clude)?|[TOR])\s*:"
)
DETACHED_SIGN = re.compile(r"(?<![^\s:])([-+])[ \t]+([\d.])")
AXES = {
    "T": ("actions", "states", "states"),
    "O": ("actions", "states", "observations"),
    "R": ("actions", "states", "states", "observations"),
}


def read_pomdp(path: str | Path) -> Pomdp:
    """Costs are read as negative rewards. Raises `InputError`."""
    path = Path(path).expanduser()
    with blaming(path):
        reader = _Reader()
        text = DETACHED_SIGN.sub(r"\1\2", re.sub(r"#.*", "", read_text(path)))
        for line, keyword, body in _statements(text):
            try:
                reader.read(keyword, body, line)
            except InputError as error:
                raise InputError(f"line {line}: {error}") from None
        return reader.finish()


def _statements(text: str) -> Iterator[tuple[int, str, str]]:
    head, *parts = KEYWORD.split(text)
    if head.strip():
        line = head[: len(head) - len(head.lstrip())].count("\n") + 1
        raise InputError(
            f"line {line}: {head.split()[0][:30]!r} begins no statement of a .pomdp file"
        )
    line = head.count("\n") + 1
    for keyword, body in zip(parts[::2], parts[1::2], strict=True):
        yield line, keyword, body
        line += body.count("\n")


class _Reader:
    def __init__(self) -> None:
        self._index: dict[str, dict[str, int]] = {}
        self._tables: dict[str, Array] = {}
        self._lines: dict[str, Array] = {}  # where each row of a table was last set
        self._rewards: list[Reward] = []
        self._start: Array | None = None
        self._discount: float | None = None
        self._sign = 1.0

    def read(self, keyword: str, body: str, line: int) -> None:
        words = body.split()
        if keyword in AXES:
            self._entry(keyword, body, line)
        elif keyword == "discount":
            self._discount = float(_numbers(words, ()))
            if not 0 <= self._discount <= 1:
                raise InputError("the discount must be from 0 to 1")
        elif keyword == "values":
            if words not in (["reward"], ["cost"]):
                raise InputError("values must be reward or cost")
            self._sign = 1.0 if words == ["reward"] else -1.0
        elif keyword.startswith("start"):
            self._start = self._belief(keyword.split()[-1], words)
        else:
            self._declare(keyword, words)

    def finish(self) -> Pomdp:
        if self._discount is None:
            raise InputError("the discount is missing")
        names = {axis: list(self._names(axis)) for axis in ("states", "actions", "observations")}
        transitions, sensors = (self._distributions(kind, names) for kind in "TO")
        start = self._belief("start", ["uniform"]) if self._start is None else self._start
        rewards = [(where, self._sign * values) for where, values in self._rewards]
        return Pomdp(names, transitions, sensors, rewards, start, self._discount)

    def _declare(self, axis: str, words: list[str]) -> None:
        if len(words) == 1 and words[0].isdecimal():
            if int(words[0]) > 1_000_000:
                raise InputError(f"{words[0]} {axis} are too many")
            words = [str(number) for number in range(int(words[0]))]
        repeated = axis in self._index or len(set(words)) < len(words)
        if repeated or not words or ":" in "".join(words):
            raise InputError(f"{axis} must be declared once, by a count or by different names")
        self._index[axis] = {word: index for index, word in enumerate(words)}

    def _names(self, axis: str) -> dict[str, int]:
        if axis not in self._index:
            raise InputError(f"the {axis} are not declared")
        return self._index[axis]

    def _lookup(self, axis: str, word: str) -> Any:
        names = self._names(axis)
        if word in names:
            return names[word]
        if word == "*":
            return EVERY
        if word.isdecimal() and int(word) < len(names):
            return int(word)
        raise InputError(f"{word!r} is none of the {len(names)} {axis}")

    def _belief(self, form: str, words: list[str]) -> Array:
        size = len(self._names("states"))
        if form == "start" and words == ["uniform"]:
            return np.full(size, 1 / size)
        by_name = all(word in self._names("states") and not word.isdecimal() for word in words)
        if form == "start" and not by_name and (len(words) != 1 or size == 1):
            belief = _probabilities(words, (size,))
            if abs(belief.sum() - 1) > SUM_TOLERANCE:
                raise InputError(f"the start probabilities sum to {belief.sum():.6g}")
        else:
            belief = np.full(size, float(form == "exclude"))
            for word in words:
                belief[self._lookup("states", word)] = form != "exclude"
            if not belief.any():
                raise InputError("no state is left to start in")
        return belief / belief.sum()

    def _entry(self, kind: str, body: str, line: int) -> None:
        axes = AXES[kind]
        *named, last = body.split(":")
        words = last.split()
        if not words or not (kind == "R") <= len(named) < len(axes):
            raise InputError(f"{kind} needs {1 + (kind == 'R')} to {len(axes)} fields, then values")
        named.append(words.pop(0))
        where = tuple(
            self._lookup(axis, word.strip()) for axis, word in zip(axes, named, strict=False)
        )
        shape = tuple(len(self._names(axis)) for axis in axes[len(where) :])
        if kind == "R":
            self._rewards.append((where, _numbers(words, shape)))
            return
        table = self._table(kind)
        if words == ["uniform"] and shape:
            values: Any = 1 / shape[-1]
        elif words == ["identity"] and len(shape) == 2 and shape[0] == shape[1]:
            values = np.eye(shape[0])
        elif words == ["reset"] and kind == "T" and len(shape) == 1:
            values = 1 / shape[0] if self._start is None else self._start
        else:
            values = _probabilities(words, shape)
        table[where] = values
        self._lines[kind][where[:2]] = line

    def _table(self, kind: str) -> Array:
        if kind not in self._tables:
            shape = [len(self._names(axis)) for axis in AXES[kind]]
            if shape[0] * shape[1] * shape[2] > MOST_CELLS:
                raise InputError(
                    f"{kind} would have {' x '.join(map(str, shape))} entries; "
                    f"the limit is {MOST_CELLS:,}"
                )
            self._tables[kind] = np.zeros(shape)
            self._lines[kind] = np.zeros(shape[:2], int)
        return self._tables[kind]

    def _distributions(self, kind: str, names: dict[str, list[str]]) -> Array:
        table = self._table(kind)
        sums = table.sum(axis=2, keepdims=True)
        for action, state, _ in np.argwhere(abs(sums - 1) > SUM_TOLERANCE)[:1]:
            row = f"{kind}: {names['actions'][action]} : {names['states'][state]}"
            line = self._lines[kind][action, state]
            cause = f"line {line}: {row} sums to {sums[action, state, 0]:.6g}, not 1"
            raise InputError(cause if line else f"{row} is never given; is the file truncated?")
        table /= sums
        return table


def _numbers(words: list[str], shape: tuple[int, ...]) -> Any:
    try:
        values = [float(word) for word in words]
    except ValueError as error:
        raise InputError(f"{str(error).rpartition(': ')[2]} is not a number") from None
    if len(values) != math.prod(shape):
        raise InputError(f"expected {math.prod(shape)} numbers, and found {len(values)}")
    if not math.isfinite(sum(values)):
        raise InputError("the numbers must be finite")
    return np.reshape(values, shape) if shape else values[0]


def _probabilities(words: list[str], shape: tuple[int, ...]) -> Any:
    values = _numbers(words, shape)
    low, high = (values.min(), values.max()) if shape else (values, values)
    if low < 0 or high > 1 + SUM_TOLERANCE:
        raise InputError("probabilities must be from 0 to 1")
    return values
