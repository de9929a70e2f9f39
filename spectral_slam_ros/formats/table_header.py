"""Find a table's header below any titles, and with it the separator."""

import csv
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

SEPARATORS = ",;\t| "
TITLE_ROWS = 50
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
# What a heading may give in brackets, and how many of it make a second, a metre or a radian.
UNITS = {"s": 1, "ms": 1e3, "us": 1e6, "μs": 1e6, "ns": 1e9, "m": 1, "cm": 100, "mm": 1e3}
UNITS |= {"rad": 1, "deg": 180 / math.pi, "°": 180 / math.pi}
UNITS |= {f"{unit}/s": UNITS[unit] for unit in ("m", "cm", "mm", "rad", "deg", "°")}
UNIT = re.compile(rf"\s*[(\[]({'|'.join(UNITS)})[)\]]$", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    line: int  # counted from 1
    separator: str
    names: list[str]  # in lower case
    units: dict[str, float]  # by name, where one is given
    headings: dict[str, str]  # by name, in their own letter case

    @staticmethod
    def of(line: int, text: str, separator: str) -> "Header":
        reader = csv.reader([text.lstrip("# ")], delimiter=separator, skipinitialspace=True)
        parts = [UNIT.split(cell.strip()) for cell in next(reader, [])]
        units = {name.casefold(): UNITS[rest[0].casefold()] for name, *rest in parts if rest}
        headings = {name.casefold(): name for name, *_ in parts if name}
        return Header(line, separator, [name.casefold() for name, *_ in parts], units, headings)


def column_name(heading: str) -> str:
    return UNIT.split(heading.strip())[0].casefold()


def header_naming(required: Sequence[str], likely: Sequence[str], top: list[str]) -> Header | None:
    """The line that names all `required` columns, and the most of the `likely` ones."""
    headers = [Header.of(n, line, s) for n, line in enumerate(top, 1) for s in SEPARATORS]
    naming = [h for h in headers if set(required) <= set(h.names) and len(h.names) > 1]

    def merit(header: Header) -> tuple[int, bool]:
        """A title may name the time too, but no numbers follow it."""
        below = next((line for line in top[header.line :] if line.strip(SEPARATORS + "\n")), "")
        cells = Header.of(0, below, header.separator).names
        return len(set(likely) & set(header.names)), any(map(NUMBER.fullmatch, cells))

    return max(naming, key=merit, default=None)


def header_of_words(top: list[str]) -> Header | None:
    """Where the names are not known: the last line of words above the rows."""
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
            return header
    return None
