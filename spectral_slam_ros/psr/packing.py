"""Models as named arrays and back. A model is a dataclass, so its fields say how."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, get_args, get_type_hints

import numpy as np
from scipy import sparse

from spectral_slam_ros.arrays import Array

SPARSE = ("data", "indices", "indptr", "shape")


def to_arrays(value: Any, name: str) -> dict[str, Array]:
    if not is_dataclass(value) and not sparse.issparse(value):
        return {} if value is None else {name: np.asarray(value)}
    arrays: dict[str, Array] = {}
    for key in _keys(value) if is_dataclass(value) else SPARSE:
        arrays |= to_arrays(getattr(value, key), f"{name}/{key}")
    return arrays


def from_arrays(kind: Any, arrays: Mapping[str, Array], name: str) -> Any:
    """The value of a type.

    Raises `KeyError` for a missing array, and `ValueError` for a bad one.
    """
    prefix = f"{name}/"
    options = kind, *get_args(kind)
    if type(None) in options and not any(key == name or key.startswith(prefix) for key in arrays):
        return None
    for option in options:
        if is_dataclass(option) and isinstance(option, type):
            hints = get_type_hints(option)
            return option(*(from_arrays(hints[key], arrays, prefix + key) for key in _keys(option)))
    if prefix + "indptr" in arrays:
        data, indices, indptr, shape = (from_arrays(Array, arrays, prefix + key) for key in SPARSE)
        matrix = sparse.csr_matrix((data, indices, indptr), tuple(shape))
        matrix.check_format(full_check=True)  # bad indices would crash the products
        return matrix
    array = arrays[name]
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"{name} is not finite")
    return kind(array.item()) if kind in (bool, int, float, str) else array


def _keys(dataclass: Any) -> list[str]:
    return [entry.name for entry in fields(dataclass)]
