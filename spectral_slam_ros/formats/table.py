"""Delimited text with a header, as people and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.files import blaming, read_text

SEPARATORS = ",;\t| "
TITLE_ROWS = 50
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
SI_UNIT = re.compile(r"\s*[(\[](s|m|rad)[)\]]$")


class Table:
    """The rows below the first line that names every `required` column.

    With none required, the header is the last line of words above the rows.
    """

    def __init__(self, path: Path, required: Sequence[str] = ()) -> None:
        self._path = path
        with blaming(path):
            lines = io.StringIO(read_text(path))
            try:
                self._separator, self.names, skipped = (
                    _header(lines, required) if required else _any_header(lines)
                )
                reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
                numbered = [
                    (skipped + reader.line_num, row) for row in reader if "".join(row).strip()
                ]
            except csv.Error as error:
                raise InputError(f"not a readable table ({error})") from error
            self._lines = [line for line, _ in numbered]
            self._rows = [row for _, row in numbered]
            self._check_widths(max(map(self.names.index, required or filter(None, self.names))) + 1)

    def __len__(self) -> int:
        return len(self._rows)

    def values(self, name: str, words: bool = False) -> Array:
        """A column as integers if it is written so, else as floats or, if allowed, as words."""
        cells = self.text(name)
        if all(cell.isdecimal() and len(cell) < 18 for cell in cells):
            return np.array(cells).astype(int)
        if words and not any(map(NUMBER.fullmatch, cells)):
            return np.array(cells)
        return self.numbers(name, finite=True)

    def text(self, name: str) -> list[str]:
        cells = self._cells(name)
        if not all(cells):
            raise self.error(cells.index(""), f"{name} is empty")
        return cells

    def numbers(self, name: str, finite: bool = False) -> Array:
        """A column as floats. An empty cell is NaN."""
        cells = self._cells(name)
        joined = "\n".join(cells)
        if "," in joined and "." in joined:
            row = next(row for row, cell in enumerate(cells) if "," in cell)
            raise self.error(
                row,
                f"{name} mixes commas ({cells[row]}) and points; remove any thousands separators",
            )
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            try:
                values[row] = float(cell.replace(",", ".") or "nan")
            except ValueError:
                raise self.error(row, f"{name} is {cell!r}, which is not a number") from None
        if finite and not np.isfinite(values).all():
            raise self.error(int(np.argmin(np.isfinite(values))), f"{name} is empty or not finite")
        return values

    def seconds(self, name: str) -> Array:
        """A column of times. Nanoseconds since 1970 are converted; other units are ambiguous."""
        times = self.numbers(name)
        finite = times[np.isfinite(times)]
        if len(finite) and np.median(finite) > 1e17:
            return times / 1e9
        if len(finite) and (
            np.median(finite) > 1e11 or np.ptp(np.quantile(finite, [0.25, 0.75])) > 1e6
        ):
            raise self.error(
                int(np.nanargmax(times)), f"{name} is too large to be in seconds; convert it"
            )
        return times

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self._path}: line {self._lines[row]}: {cause}")

    def _cells(self, name: str) -> list[str]:
        if self.names.count(name) > 1:
            raise InputError(f"{self._path}: two columns are named {name}")
        column = self.names.index(name)
        return [row[column].strip() if column < len(row) else "" for row in self._rows]

    def _check_widths(self, needed: int) -> None:
        if not self._rows:
            raise InputError("there are no rows below the header")
        width = len(self.names)
        for index, row in enumerate(self._rows):
            if len(row) < needed:
                raise self.error(
                    index, f"only {len(row)} of {width} columns; is the file truncated?"
                )
            if len(row) > width and "".join(row[width:]).strip():
                raise self.error(
                    index,
                    f"{len(row)} columns under a header of {width}; are there decimal commas?",
                )


def _header(lines: io.StringIO, required: Sequence[str]) -> tuple[str, list[str], int]:
    for number, line in enumerate(islice(lines, TITLE_ROWS), 1):
        for separator in SEPARATORS:
            if set(required) <= set(names := _names(line, separator)):
                return separator, names, number
    raise InputError(f"no header line names the columns {', '.join(required)}")


def _any_header(lines: io.StringIO) -> tuple[str, list[str], int]:
    top = list(islice(lines, TITLE_ROWS))
    filled = [number for number, line in enumerate(top) if line.strip(SEPARATORS + "\n")]
    for number, below in pairwise(filled):
        # A comma comes last, since it may also be a decimal one.
        separator = next((s for s in ";\t|, " if s in top[number].strip()), "\x1f")
        names = _names(top[number], separator)
        row = _names(top[below], separator)
        words = not any(map(NUMBER.fullmatch, names))
        only_words = not any(c.isdigit() for line in top[below:] for c in line)
        if (
            words
            and (len(row) > 1 or len(names) == 1)
            and (only_words or any(map(NUMBER.fullmatch, row)))
        ):
            lines.seek(sum(map(len, top[: number + 1])))
            return separator, names, number + 1
    raise InputError("no header line names the columns")


def _names(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line.lstrip("# ")], delimiter=separator, skipinitialspace=True), [])
    return [SI_UNIT.sub("", cell.strip().lower()) for cell in cells]
