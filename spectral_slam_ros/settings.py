"""Settings that describe and check themselves.

ROS parameters, command-line options and the reference in docs/ all derive from these fields.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import Field, dataclass, field, fields
from difflib import get_close_matches
from typing import Any, get_args, get_origin

from spectral_slam_ros.errors import InputError


def setting(
    default: Any,
    meaning: str,
    unit: str = "",
    within: tuple[float, float] = (-math.inf, math.inf),
    choices: tuple[str, ...] = (),
) -> Any:
    """Declare one field of a `Settings` class."""
    about = {"meaning": meaning, "unit": unit, "within": within, "choices": choices}
    return field(default=default, metadata=about)


def is_list(entry: Field[Any]) -> bool:
    return get_origin(entry.type) is tuple


def scalar_type(entry: Field[Any]) -> Any:
    """The type of a setting, or of its items if it is a list."""
    return get_args(entry.type)[0] if is_list(entry) else entry.type


def describe(entry: Field[Any]) -> str:
    """One line: the meaning, then the unit and the allowed values."""
    about = entry.metadata
    low, high = about["within"]
    limits = f"{low:.10g} to {high:.10g}" if math.isfinite(low) else ""
    notes = ", ".join(filter(None, [about["unit"], limits, " or ".join(about["choices"])]))
    return f"{about['meaning']} ({notes})" if notes else str(about["meaning"])


@dataclass(frozen=True)
class Settings:
    """Base of every group of settings: scalars and flat lists, checked on construction."""

    def __post_init__(self) -> None:
        for entry in fields(self):
            value = getattr(self, entry.name)
            if not is_list(entry):
                value = _checked(entry, value)
            elif isinstance(value, list | tuple):
                value = tuple(_checked(entry, item) for item in value)
            else:
                raise InputError(f"{entry.name} must be a list, not {value!r}")
            object.__setattr__(self, entry.name, value)


def misspellings(names: Iterable[str], group: type[Settings]) -> Iterator[str]:
    """Remarks on names that are nearly the group's. Others may be another group's, or node's."""
    own = [entry.name for entry in fields(group)]
    stems = {name.partition(".")[0] for name in names}  # initial_pose.x is part of initial_pose
    for name in sorted(stems - set(own)):
        for meant in get_close_matches(name.lower(), own, n=1, cutoff=0.9):
            yield f"{name} is no setting, and is ignored; did you mean {meant}?"


def _checked(entry: Field[Any], value: Any) -> Any:
    kind, choices = scalar_type(entry), entry.metadata["choices"]
    if type(value) is int and kind in (float, str):  # YAML reads 2 and a tag id 7 as integers
        value = kind(value)
    if not isinstance(value, kind):
        raise InputError(f"{entry.name} must be of type {kind.__name__}, not {value!r}")
    if choices and value not in choices:
        raise InputError(f"{entry.name} must be {' or '.join(choices)}, not {value!r}")
    low, high = entry.metadata["within"]
    if kind in (int, float) and not (math.isfinite(value) and low <= value <= high):
        limits = f" and from {low:.10g} to {high:.10g}" if math.isfinite(low) else ""
        raise InputError(f"{entry.name} must be finite{limits}, not {value}")
    return value
