"""A table of ranges: a row for each, or a column for each beacon."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.adapter import METRES
from spectral_slam_ros.formats.source_settings import SourceSettings
from spectral_slam_ros.formats.table import Table
from spectral_slam_ros.formats.table_header import column_name
from spectral_slam_ros.slam.data.log import MAX_BEACONS, Labels

LONGEST_GAP = 15.0  # seconds; if rows are typically further apart, their times are not seconds
# A table with any such column is not taken for one with a column for each beacon.
NO_BEACON = re.compile(
    r"(^|[\W_])(id|[xyz]|q[xyzw]|yaw|rssi|power|quality|seq|index|status|time\w*|stamp)([\W_]|$)"
    r"|^(beacon|anchor|range|dist|distance)$"
)


class Readings(NamedTuple):
    times: Array
    beacons: Labels
    ranges: Array
    tags: Labels | None


def read_ranges(path: Path, settings: SourceSettings) -> Readings:
    time, tag = column_name(settings.time_field), column_name(settings.tag_field or "tag")
    distance, beacon = column_name(settings.range_field), column_name(settings.id_field)
    beacon = "beacon" if settings.id_field == SourceSettings.id_field else beacon
    options = {time: "--time-field", beacon: "--id-field", distance: "--range-field"}
    table = Table(path, [time], [beacon, distance], words=[beacon, tag], options=options)
    if settings.tag_field:
        table.require({tag: "--tag-field"})
    times, metres = table.seconds(time, LONGEST_GAP), METRES[settings.range_unit]
    tags = Labels(*table.labels(tag)) if tag in table.names else None

    def in_metres(name: str) -> Array:
        return table.measures(name) * (1 if table.has_unit(name) else metres)

    if not (wide := _beacon_columns(table, distance, beacon, (time, tag))):
        table.require(options)
        return Readings(times, Labels(*table.labels(beacon)), in_metres(distance), tags)
    matrix = np.column_stack([in_metres(name) for name in wide])
    rows, columns = np.nonzero(~np.isnan(matrix))  # an empty cell is a beacon that was not heard
    tags = Labels(tags.names, tags.codes[rows]) if tags else None
    return Readings(times[rows], Labels([*wide.values()], columns), matrix[rows, columns], tags)


def _beacon_columns(
    table: Table, pattern: str, beacon: str, others: tuple[str, ...]
) -> dict[str, str]:
    """Of a wide table, with their beacons' ids."""
    columns = {name: as_typed for name, as_typed in table.headings.items() if name not in others}
    if "*" in pattern:
        expression = re.compile(re.escape(pattern).replace(r"\*", "(.+)"), re.IGNORECASE)
        return {name: m[1] for name, text in columns.items() if (m := expression.fullmatch(text))}
    if not 3 <= len(columns) <= MAX_BEACONS or beacon != "beacon" or pattern != "range":
        return {}
    try:
        plain = not any(NO_BEACON.search(n) or _holds_ids(table.numbers(n)) for n in columns)
    except InputError:
        return {}
    return columns if plain else {}


def _holds_ids(values: Array) -> bool:
    values = values[np.isfinite(values)]
    return bool(
        values.any() and not (values % 1).any() and len(np.unique(values)) < len(values) / 20
    )
