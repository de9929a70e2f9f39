"""The array type of the annotations, and batches of rows. Docstrings give the shapes."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Numbers = Any  # one float, or an array of them: the same arithmetic serves both

BATCH = 4096  # rows; with some hundred features each, they still fit in the cache


def batches(count: int, size: int = BATCH) -> Iterator[slice]:
    return (slice(first, min(first + size, count)) for first in range(0, count, size))


def in_batches(function: Callable[[Any], Array], rows: Any, size: int = BATCH) -> Array:
    """A function of each row, without holding its intermediate results for all rows at once."""
    return np.concatenate([function(rows[part]) for part in batches(rows.shape[0], size)])
