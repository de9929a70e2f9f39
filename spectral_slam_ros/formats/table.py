"""Delimited text with a header, as people and spreadsheets save it."""

import csv
import io
import re
from array import array
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.files import blaming, read_text
from spectral_slam_ros.formats.table_header import Header, header_naming, header_of_words

GROUPED = re.compile(r"\s*[-+]?[1-9]\d{0,2}([.,]\d{3})+\s*")  # as with thousands separators


class Table:
    """The rows below a header that names every `required` column, if any are."""

    def __init__(self, path: Path, required: Sequence[str] = ()) -> None:
        self._path = path
        self._marks: dict[str, set[str]] = {}  # the commas and points of each column read so far
        self._lines = array("q")  # of each row
        self._cells: list[str] = []  # row after row; a list for each would slow the collector
        with blaming(path):
            lines = io.StringIO(read_text(path))
            try:
                header = header_naming(required, lines) if required else header_of_words(lines)
                self.names, self._units = header.names, header.units
                self._read(lines, header, required or [name for name in self.names if name])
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
        return self.numbers(name) / self._units.get(name, 1)

    def seconds(self, name: str, longest_gap: float = np.inf) -> Array:
        """A column of times. Without a unit, only nanoseconds since 1970 can be told apart."""
        times = self.measures(name)
        stamps = np.unique(times[np.isfinite(times)])
        if name in self._units or not len(stamps):
            return times
        early, middle, late = np.quantile(stamps, [0.25, 0.5, 0.75])
        if middle > 1e17:
            return times / 1e9
        sparse = len(stamps) > 20 and np.median(np.diff(stamps)) > longest_gap
        if middle > 1e11 or late - early > 1e6 or sparse:
            cause = f"{name} seems not to be in seconds; head it `{name} (ms)`, `(ns)` or `(s)`"
            raise self.error(int(np.nanargmax(times)), cause)
        return times

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self._path}: line {self._lines[row]}: {cause}")

    def _read(self, lines: io.StringIO, header: Header, wanted: Sequence[str]) -> None:
        reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
        width, needed = len(self.names), max(map(self.names.index, wanted), default=0) + 1
        row: list[str] = []
        for row in reader:
            if "".join(row).strip():
                self._lines.append(header.line + reader.line_num)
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

    def _column(self, name: str) -> list[str]:
        if self.names.count(name) > 1:
            raise InputError(f"{self._path}: two columns are named {name}")
        return self._cells[self.names.index(name) :: len(self.names)]

    def _check_marks(self, name: str, cells: list[str]) -> None:
        """Refuse a `1,250` that may be a thousand times what it seems.

        That is where the file has both commas and points, or the unit is as small as mm or ms.
        So this column may also cast doubt on one that was read before.
        """
        joined = "".join(cells)
        self._marks[name] = {mark for mark in ",." if mark in joined}
        doubtful = [name] if self._units.get(name, 1) >= 1000 else []
        if set().union(*self._marks.values()) == {",", "."}:
            doubtful = list(self._marks)
        for other in doubtful:
            column, marks = self._column(other), self._marks[other]
            marked = [row for row, cell in enumerate(column) if marks & set(cell)]
            if len(marks) > 1 or (marked and all(GROUPED.fullmatch(column[r]) for r in marked)):
                row = next((row for row in marked if "," in column[row]), marked[0])
                cause = f"{other} is {column[row]!r}, which is ambiguous in this file"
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
