"""Sums over runs of equal keys: many small regressions as a few array operations."""

from collections.abc import Iterator

import numpy as np

from spectral_slam_ros.arrays import Array


class Runs:
    """The runs of equal values in a sorted, non-empty array of keys."""

    def __init__(self, keys: Array) -> None:
        changes = np.flatnonzero(keys[1:] != keys[:-1]) + 1
        edges = np.concatenate([[0], changes, [len(keys)]])
        self.starts = edges[:-1]
        self.sizes = edges[1:] - self.starts
        self.keys = keys[self.starts]

    def sum(self, values: Array) -> Array:
        """(..., items) to (..., runs)."""
        return np.add.reduceat(values, self.starts, axis=-1)

    def mean(self, values: Array) -> Array:
        return self.sum(values) / self.sizes

    def median(self, values: Array) -> Array:
        """(items,) to (runs,)."""
        ordered = values[np.lexsort([values, self.spread(self.starts)])]
        lower, upper = (self.starts + (self.sizes - odd) // 2 for odd in (1, 0))
        return (ordered[lower] + ordered[upper]) / 2

    def spread(self, values: Array) -> Array:
        """(..., runs) to (..., items): each item gets its run's value."""
        return np.repeat(values, self.sizes, axis=-1)

    def __iter__(self) -> Iterator[tuple[int, slice]]:
        """Each run's key and items."""
        ends = self.starts + self.sizes
        return zip(self.keys.tolist(), map(slice, self.starts, ends), strict=True)

    def places(self) -> Array:
        """Each item's index within its run."""
        return np.arange(self.sizes.sum()) - self.spread(self.starts)
