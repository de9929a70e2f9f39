"""Delimited text with a header, as people and spreadsheets save it."""

import csv
import io
import re
from array import array
from collections.abc import Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.files import blaming, read_text

SEPARATORS = ",;\t| "
TITLE_ROWS = 50
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
GROUPED = re.compile(r"\s*[-+]?[1-9]\d{0,2}([.,]\d{3})+\s*")
# What a header may give in brackets, and how many of it make a second, a metre or a radian.
UNITS = {"s": 1, "ms": 1e3, "us": 1e6, "µs": 1e6, "ns": 1e9, "m": 1, "cm": 100, "mm": 1e3}
UNITS |= {"rad": 1, "deg": 180 / np.pi, "°": 180 / np.pi}
UNIT = re.compile(rf"\s*[(\[]({'|'.join(UNITS)})[)\]]$")


class Table:
    """The rows below the first line that names every `required` column.

    With none required, the header is the last line of words above the rows.
    """

    def __init__(self, path: Path, required: Sequence[str] = ()) -> None:
        self._path = path
        self._marks: dict[str, set[str]] = {}  # the commas and points of each column read so far
        self._lines = array("q")  # of each row
        self._cells: list[str] = []  # row after row; a list for each would slow the collector
        with blaming(path):
            lines = io.StringIO(read_text(path))
            try:
                separator, headings, skipped = (
                    _header(lines, required) if required else _any_header(lines)
                )
                self._headings, self.names = headings, list(map(_name, headings))
                needed = max(map(self.names.index, required or filter(None, self.names))) + 1
                self._read(
                    csv.reader(lines, delimiter=separator, skipinitialspace=True), skipped, needed
                )
            except csv.Error as error:
                raise InputError(f"not a readable table ({error})") from error

    def __len__(self) -> int:
        return len(self._lines)

    def text(self, name: str) -> list[str]:
        cells = list(map(str.strip, self._column(name)))
        if not all(cells):
            raise self.error(cells.index(""), f"{name} is empty")
        return cells

    def numbers(self, name: str, finite: bool = False) -> Array:
        """A column as floats. An empty cell is NaN."""
        cells = self._column(name)
        self._check_marks(name, cells)
        try:
            values = np.fromiter(map(float, cells), float, len(cells))
        except ValueError:
            values = self._typed_numbers(name, list(map(str.strip, cells)))
        if finite and not np.isfinite(values).all():
            raise self.error(int(np.argmin(np.isfinite(values))), f"{name} is empty or not finite")
        return values

    def measures(self, name: str) -> Array:
        """A column in seconds, metres or radians, whichever unit its heading gives."""
        return self.numbers(name) / UNITS.get(self._unit_of(name), 1)

    def seconds(self, name: str, longest_gap: float = np.inf) -> Array:
        """A column of times. Without a unit, only nanoseconds since 1970 can be told apart."""
        times = self.measures(name)
        stamps = np.unique(times[np.isfinite(times)])
        if self._unit_of(name) or not len(stamps):
            return times
        early, middle, late = np.quantile(stamps, [0.25, 0.5, 0.75])
        if middle > 1e17:
            return times / 1e9
        sparse = len(stamps) > 20 and np.median(np.diff(stamps)) > longest_gap
        if middle > 1e11 or late - early > 1e6 or sparse:
            cause = f"{name} seems not to be in seconds; give its unit, as in `{name} (ms)`"
            raise self.error(int(np.nanargmax(times)), cause)
        return times

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self._path}: line {self._lines[row]}: {cause}")

    def _read(self, reader: Any, skipped: int, needed: int) -> None:
        width, row = len(self.names), list[str]()
        for row in reader:
            if "".join(row).strip():
                self._lines.append(skipped + reader.line_num)
                self._cells += row if len(row) == width else self._fitted(row, needed)
        if row and row[-1].endswith("\n") and self._lines:  # it has swallowed the rows after it
            raise self.error(-1, "the file ends within a quotation; is a quote left open?")
        if not self._lines:
            raise InputError("there are no rows below the header")

    def _fitted(self, row: list[str], needed: int) -> list[str]:
        """The latest row at the header's width, if all that it lacks or adds is empty cells."""
        width = len(self.names)
        if len(row) < needed:
            raise self.error(-1, f"only {len(row)} of {width} columns; is the file truncated?")
        if "".join(row[width:]).strip():
            cause = f"{len(row)} columns under a header of {width}; are there decimal commas?"
            raise self.error(-1, cause)
        return (row + [""] * width)[:width]

    def _unit_of(self, name: str) -> str:
        return "".join(UNIT.findall(self._headings[self.names.index(name)]))

    def _column(self, name: str) -> list[str]:
        if self.names.count(name) > 1:
            raise InputError(f"{self._path}: two columns are named {name}")
        return self._cells[self.names.index(name) :: len(self.names)]

    def _check_marks(self, name: str, cells: list[str]) -> None:
        """Where both commas and points occur, `1,250` may be a thousand times what it seems."""
        joined = "".join(cells)
        self._marks[name] = {mark for mark in ",." if mark in joined}
        if len(set().union(*self._marks.values())) < 2:
            return
        for other, marks in self._marks.items():
            column = self._column(other)
            marked = [row for row, cell in enumerate(column) if marks & set(cell)]
            if len(marks) > 1 or (marked and all(GROUPED.fullmatch(column[r]) for r in marked)):
                row = next((row for row in marked if "," in column[row]), marked[0])
                cause = f"{other} is {column[row]!r}, and the file has both commas and points"
                raise self.error(row, f"{cause}; remove any thousands separators")

    def _typed_numbers(self, name: str, cells: list[str]) -> Array:
        """Cells that may be empty, or have decimal commas."""
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            try:
                values[row] = float(cell.replace(",", ".") or "nan")
            except ValueError:
                raise self.error(row, f"{name} is {cell!r}, which is not a number") from None
        return values


def _header(lines: io.StringIO, required: Sequence[str]) -> tuple[str, list[str], int]:
    nearest = set(required)
    for number, line in enumerate(islice(lines, TITLE_ROWS), 1):
        for separator in SEPARATORS:
            headings = _split(line, separator)
            if not (missing := set(required) - set(map(_name, headings))):
                return separator, headings, number
            nearest = min(nearest, missing, key=len)
    lacking = ", ".join(name for name in required if name in nearest)
    raise InputError(f"no header line names the columns {', '.join(required)} (missing: {lacking})")


def _any_header(lines: io.StringIO) -> tuple[str, list[str], int]:
    top = list(islice(lines, TITLE_ROWS))
    filled = [number for number, line in enumerate(top) if line.strip(SEPARATORS + "\n")]
    for number, below in pairwise(filled):
        # A comma comes last, since it may also be a decimal one.
        separator = next((s for s in ";\t|, " if s in top[number].strip()), "\x1f")
        names = _split(top[number], separator)
        row = _split(top[below], separator)
        words = not any(map(NUMBER.fullmatch, names))
        only_words = not any(c.isdigit() for line in top[below:] for c in line)
        row_follows = only_words or any(map(NUMBER.fullmatch, row))
        if words and row_follows and (len(row) > 1 or len(names) == 1):
            lines.seek(sum(map(len, top[: number + 1])))
            return separator, names, number + 1
    raise InputError("no header line names the columns")


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line.lstrip("# ")], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip().lower() for cell in cells]


def _name(heading: str) -> str:
    return UNIT.sub("", heading)
