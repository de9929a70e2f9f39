"""Nested dataclasses to and from flat dictionaries of arrays, keyed by paths of field names."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, get_args, get_type_hints

import numpy as np
from scipy import sparse

from spectral_slam_ros.arrays import Array

SPARSE = ("data", "indices", "indptr", "shape")
# The file format fixes its keys. These fields are stored under a key that is not their name.
STORED_AS = {
    "action_count": "choices",
    "belief_points": "visited",
    "cross_covariance": "cross",
    "cross_operator": "joint",
    "decoder": "backward",
    "encoder": "forward",
    "feature_operator": "sensed",
    "feedthrough": "direct",
    "innovation_covariance": "spread",
    "max_norm": "reach",
    "observation_features": "senses",
    "preprocessor": "signals",
    "prior_state": "anywhere",
    "shrinkage": "doubt",
}


def to_arrays(value: Any, name: str) -> dict[str, Array]:
    if not is_dataclass(value) and not sparse.issparse(value):
        return {} if value is None else {name: np.asarray(value)}
    arrays: dict[str, Array] = {}
    for field, key in _keys(value) if is_dataclass(value) else zip(SPARSE, SPARSE, strict=True):
        arrays |= to_arrays(getattr(value, field), f"{name}/{key}")
    return arrays


def from_arrays(kind: Any, arrays: Mapping[str, Array], name: str) -> Any:
    """Rebuild a value of type `kind` from the arrays under `name`.

    Raises `KeyError` for a missing array, and `ValueError` for a bad one.
    """
    prefix = f"{name}/"
    options = kind, *get_args(kind)
    if type(None) in options and not any(key == name or key.startswith(prefix) for key in arrays):
        return None
    for option in options:
        if is_dataclass(option) and isinstance(option, type):
            hints = get_type_hints(option)
            keys = _keys(option)
            return option(**{f: from_arrays(hints[f], arrays, prefix + key) for f, key in keys})
    if prefix + "indptr" in arrays:
        data, indices, indptr, shape = (from_arrays(Array, arrays, prefix + key) for key in SPARSE)
        matrix = sparse.csr_matrix((data, indices, indptr), tuple(shape))
        matrix.check_format(full_check=True)  # bad indices would crash the products
        return matrix
    array = arrays[name]
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"{name} is not finite")
    scalars = [option for option in options if option in (bool, int, float, str)]
    return scalars[0](array.item()) if scalars else array


def _keys(dataclass: Any) -> list[tuple[str, str]]:
    """Each field's name, and its key in a file."""
    return [(entry.name, STORED_AS.get(entry.name, entry.name)) for entry in fields(dataclass)]
