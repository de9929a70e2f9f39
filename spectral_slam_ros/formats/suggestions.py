"""The options that would read an unknown range message, from its definition in a bag."""

import re
from collections.abc import Iterator
from typing import Any

from rosbags.interfaces import Nodetype
from rosbags.interfaces.typing import Typesdict

from spectral_slam_ros.formats.bag import Bag

RANGE_NAME = re.compile(r"(range|dis|dist|distance)s?(_?(m|cm|mm|arr))?", re.IGNORECASE)
# The likelier first.
ID_NAMES = "anchor|beacon|responder|to_id|dest", "(^|_)(id|address|name)s?$"


def suggestions(bag: Bag) -> Iterator[str]:
    for kind in sorted(set(bag.topics.values())):
        if kind.startswith("sensor_msgs/") and not kind.endswith(
            "/Range"
        ):  # a laser's are not ours
            continue
        paths = [*_paths(bag.definitions(kind), kind)]
        ranges = [(p, m) for p in paths if (m := RANGE_NAME.fullmatch(_leaf(p)))]
        if not ranges:
            continue
        path, match = ranges[0]
        beside = [p for p in paths if p.count("[]") == path.count("[]") and p != path]
        ids = [p for name in ID_NAMES for p in beside if re.search(name, _leaf(p), re.IGNORECASE)]
        ids.sort(key=lambda each: each.startswith("header."))
        unit = f" --range-unit {match[3].lower()}" if match[3] in ("cm", "mm") else ""
        id_field = ids[0] if ids else "index"
        yield f"--range-type {kind} --id-field '{id_field}' --range-field '{path}'{unit}"


def _leaf(path: str) -> str:
    return path.rpartition(".")[2].removesuffix("[]")


def _paths(types: Typesdict, kind: str) -> Iterator[str]:
    """To each number or string."""
    for name, field in types.get(kind, ((), ()))[1]:
        node: Nodetype = field[0]
        about: Any = field[1]
        if node in (Nodetype.ARRAY, Nodetype.SEQUENCE):
            name, (node, about) = f"{name}[]", about[0]
        if node == Nodetype.NAME:
            yield from (f"{name}.{path}" for path in _paths(types, str(about)))
        else:
            yield name
