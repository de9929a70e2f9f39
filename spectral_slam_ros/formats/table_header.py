"""Find a table's header below any titles, and with it the separator."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from spectral_slam_ros.errors import InputError

SEPARATORS = ",;\t| "
TITLE_ROWS = 50
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
# What a heading may give in brackets, and how many of it make a second, a metre or a radian.
UNITS = {"s": 1, "ms": 1e3, "us": 1e6, "μs": 1e6, "ns": 1e9, "m": 1, "cm": 100, "mm": 1e3}
UNITS |= {"rad": 1, "deg": 180 / math.pi, "°": 180 / math.pi}
UNIT = re.compile(rf"\s*[(\[]({'|'.join(UNITS)})[)\]]$")


@dataclass(frozen=True)
class Header:
    line: int  # counted from 1
    separator: str
    names: list[str]  # in lower case
    units: dict[str, float]  # by name, where one is given

    @staticmethod
    def of(line: int, text: str, separator: str) -> "Header":
        reader = csv.reader([text.lstrip("# ")], delimiter=separator, skipinitialspace=True)
        parts = [UNIT.split(cell.strip().casefold()) for cell in next(reader, [])]
        units = {name: UNITS[rest[0]] for name, *rest in parts if rest}
        return Header(line, separator, [name for name, *_ in parts], units)


def header_naming(required: Sequence[str], lines: io.StringIO) -> Header:
    """The first line that names all of some columns. The rows are left to be read."""
    fewest = list(required)
    for number, line in enumerate(islice(lines, TITLE_ROWS), 1):
        for header in (Header.of(number, line, separator) for separator in SEPARATORS):
            if not (missing := [name for name in required if name not in header.names]):
                return header
            fewest = min(fewest, missing, key=len)
    raise InputError(
        f"no header line names the columns {', '.join(required)} (missing: {', '.join(fewest)})"
    )


def header_of_words(lines: io.StringIO) -> Header:
    """Where the names are not known: the last line of words above the rows."""
    top = list(islice(lines, TITLE_ROWS))
    filled = [index for index, line in enumerate(top) if line.strip(SEPARATORS + "\n")]
    for index, below in pairwise(filled):
        # A comma comes late, since it may also be a decimal one. A lone column has no separator.
        separator = next((s for s in ";\t|, " if s in top[index].strip()), "\x1f")
        header = Header.of(index + 1, top[index], separator)
        row = Header.of(below + 1, top[below], separator).names
        words = not any(map(NUMBER.fullmatch, header.names))
        only_words = not any(c.isdigit() for line in top[below:] for c in line)
        row_follows = only_words or any(map(NUMBER.fullmatch, row))
        if words and row_follows and (len(row) > 1 or len(header.names) == 1):
            lines.seek(sum(map(len, top[: index + 1])))
            return header
    raise InputError("no header line names the columns")
