"""Delimited text with a header, as people and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.files import blaming, count_lines, read_text
from spectral_slam_ros.formats.table_header import TITLE_ROWS, header_naming, header_of_words
from spectral_slam_ros.slam.data.log import MAX_ROWS

GROUPED = re.compile(r"\s*[-+]?[1-9]\d{0,2}([.,]\d{3})+\s*")  # as with thousands separators
SUMMARY = re.compile(r"((grand |sub)?totals?|sum|average|mean):?", re.IGNORECASE)


class Table:
    """The rows below a header that names every `required` column, if any are.

    `likely` columns help to find the header. `words` are read as text at once, which is quicker.
    `options` say how the user would name a column that is missing.
    """

    def __init__(
        self,
        path: Path,
        required: Sequence[str] = (),
        likely: Sequence[str] = (),
        words: Sequence[str] = (),
        options: Mapping[str, str] | None = None,
    ) -> None:
        self._path = path
        self._marks: dict[str, set[str]] = {}  # the commas and points of each column read so far
        with blaming(path):
            if count_lines(path) > MAX_ROWS + TITLE_ROWS:
                raise InputError(f"a table holds at most {MAX_ROWS:,} rows")
            self._bytes = read_text(path).replace("\N{NO-BREAK SPACE}", " ").encode()
            top = [line.decode() for line in islice(io.BytesIO(self._bytes), TITLE_ROWS)]
            try:
                header = required and header_naming(required, likely, top)
                if not (header := header or header_of_words(top)):
                    raise InputError(f"no header line names the columns {', '.join(required)}")
                self._header, self.names, self.headings = header, header.names, header.headings
                self._start = len("".join(top[: header.line]).encode())
                if not set(required) <= set(self.names):
                    self.require(options or dict.fromkeys(required, ""))
                self._read(words, [*required, *likely] or [*self.headings])
            except csv.Error as error:
                raise InputError(f"not a readable table ({error})") from error

    def __len__(self) -> int:
        return len(self._rows)

    def require(self, options: Mapping[str, str]) -> None:
        if missing := [name for name in options if name not in self.names]:
            advice = " and ".join(filter(None, (options[name] for name in missing)))
            raise InputError(
                f"{self._path}: no header line names the columns {', '.join(options)} "
                f"(missing: {', '.join(missing)}; found: {', '.join(self.headings.values())})"
                + (f"; say which it is with {advice}" if advice else "")
            )

    def has_unit(self, name: str) -> bool:
        return name in self._header.units

    def labels(self, name: str) -> tuple[list[str], Array]:
        """A column's distinct texts, and each row's index into them."""
        names, codes = self._categories(name)
        if (empty := np.array([not name for name in names])[codes]).any():
            raise self.error(int(np.argmax(empty)), f"{name} is empty")
        return names, codes

    def text(self, name: str) -> list[str]:
        names, codes = self.labels(name)
        return [names[code] for code in codes.tolist()]

    def numbers(self, name: str, finite: bool = False) -> Array:
        """A column as floats. An empty cell is NaN."""
        column = self._frame[self._index(name)]
        if column.dtype.kind in "fiu":
            self._check_marks(name, "." * (column.dtype.kind == "f"))
            values = column.to_numpy(float)[self._rows]
        else:
            cells = self._cells(name)
            self._check_marks(name, "".join(cells))
            values = self._typed_numbers(name, cells)
        if finite and not np.isfinite(values).all():
            raise self.error(int(np.argmin(np.isfinite(values))), f"{name} is empty or not finite")
        return values

    def measures(self, name: str) -> Array:
        """A column in seconds, metres or radians, whichever unit its heading gives."""
        return self.numbers(name) / self._header.units.get(name, 1)

    def seconds(self, name: str, longest_gap: float = np.inf) -> Array:
        """A column of times. Without a unit, only nanoseconds since 1970 can be told apart."""
        times = self.measures(name)
        stamps = np.unique(times[np.isfinite(times)])
        if self.has_unit(name) or not len(stamps):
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
        line = self._header.line + 1 + self._rows[row]
        return InputError(f"{self._path}: line {line}: {cause}")

    def _read(self, words: Sequence[str], wanted: Sequence[str]) -> None:
        body, width = np.frombuffer(self._bytes, np.uint8)[self._start :], len(self.names)
        if not len(body):
            raise InputError("there are no rows below the header")
        # pandas pads a short row and needs to be told of the longest, so the cells are counted.
        ends = np.append(np.flatnonzero(body[:-1] == ord("\n")), len(body))
        separators = np.flatnonzero(body == ord(self._header.separator))
        counts = np.diff(np.searchsorted(separators, ends), prepend=0) + 1
        self._width = max(width, int(counts.max()))
        self._words = [k for k, name in enumerate(self.names) if name in words]
        self._frame = frame = self._parsed(dtype=dict.fromkeys(self._words, object))
        filled = np.column_stack([_filled(frame[column]) for column in frame])
        self._rows = np.flatnonzero(filled.any(axis=1))
        while len(self._rows) > 1 and self._ends_in_summary():
            self._rows = self._rows[:-1]
        if not len(self._rows):
            raise InputError("there are no rows below the header")
        if (long := filled[self._rows, width:].any(axis=1)).any():
            cause = f"more columns than the header's {width}; are there decimal commas?"
            raise self.error(int(np.argmax(long)), cause)
        needed = max((k for k, name in enumerate(self.names) if name in wanted), default=0)
        # Spaces that align the columns count as several separators.
        short = ~filled[:, needed] if self._header.separator == " " else counts <= needed
        if len(short) == len(frame) and short[self._rows].any():
            cause = f"fewer columns than the header's {width}; is the file truncated?"
            raise self.error(int(np.argmax(short[self._rows])), cause)

    def _ends_in_summary(self) -> bool:
        cells = self._frame.iloc[self._rows[-1], :2].tolist()
        return any(SUMMARY.fullmatch(str(cell).strip()) for cell in cells)

    def _parsed(self, **options: Any) -> Any:
        import pandas

        body = io.BytesIO(self._bytes)
        body.seek(self._start)
        if [*map(int, pandas.__version__.split(".")[:2])] < [3, 1]:  # from then on, it always is
            options["float_precision"] = "round_trip"
        try:
            return pandas.read_csv(
                body,
                sep=self._header.separator,
                names=range(self._width),
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
                **options,
            )
        except ValueError as error:
            cause = "is a quote left open?" if "EOF inside" in str(error) else str(error)
            raise InputError(f"not a readable table; {cause}") from error

    def _index(self, name: str) -> int:
        if self.names.count(name) > 1:
            raise InputError(f"{self._path}: two columns are named {name}")
        return self.names.index(name)

    def _categories(self, name: str) -> tuple[list[str], Array]:
        column = self._frame[index := self._index(name)]
        if index not in self._words:  # as it was typed, and not as the number it may spell
            column = self._parsed(dtype={index: object})[index]
        codes, distinct = column.factorize()
        names = [*(name.strip() for name in distinct), ""]
        return names, codes[self._rows] % len(names)

    def _cells(self, name: str) -> list[str]:
        names, codes = self._categories(name)
        return [names[code] for code in codes.tolist()]

    def _check_marks(self, name: str, joined: str) -> None:
        """Refuse a `1,250` that may be a thousand times what it seems.

        That is where the file has both commas and points, or the unit is as small as mm or ms.
        So this column may also cast doubt on one that was read before.
        """
        self._marks[name] = {mark for mark in ",." if mark in joined}
        doubtful = [name] if self._header.units.get(name, 1) >= 1000 and self._marks[name] else []
        if set().union(*self._marks.values()) == {",", "."}:
            doubtful = list(self._marks)
        for other in doubtful:
            column = self._cells(other)
            marks = self._marks[other] = self._marks[other] & set("".join(column))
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


def _filled(column: Any) -> Array:
    """Which cells hold more than white space."""
    if column.dtype.kind in "fiub":
        return column.notna().to_numpy()
    codes, distinct = column.factorize()
    return np.array([*(bool(str(text).strip()) for text in distinct), False])[codes]
