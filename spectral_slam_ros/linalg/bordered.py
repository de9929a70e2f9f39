"""Least squares whose normal matrix is a long band with a narrow border.

In SLAM the band is the chain of poses and the border is the map. The band is eliminated a
stretch at a time, so that time is linear in its length and the coupling is never stored whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg.lapack import dpbtrf, dpbtrs, dtbtrs

from spectral_slam_ros.arrays import Array

STRETCH = 3072  # band unknowns eliminated at once


@dataclass(frozen=True)
class Rows:
    """R whitened equations, each on a few adjacent band unknowns and a few border unknowns."""

    first: Array  # (R,) sorted: the first band unknown of each equation
    band: Array  # (width, R) coefficients of that unknown and the next ones
    columns: Array  # (C, R) which border unknowns
    border: Array  # (C, R) their coefficients
    target: Array  # (R,)

    def misses(self, band: Array, border: Array) -> Array:
        """What a solution leaves of the target."""
        explained = (self.band * band[_reach(self)]).sum(axis=0)
        return self.target - explained - (self.border * border[self.columns]).sum(axis=0)


class BorderedSystem:
    """The normal equations of some `Rows`, reduced to the border by a Schur complement.

    `information` and `gradient` are the reduced matrix and right-hand side. The caller adds
    its priors, solves for the border, and gets the band from `band_step`.
    """

    def __init__(self, groups: Sequence[Rows], length: int, border: int) -> None:
        self._groups, self._length, self._border = groups, length, border
        self._width = max(len(rows.band) for rows in groups)
        self._band = np.sum([self._band_of(rows) for rows in groups], axis=0)
        self._band[0] *= 1 + 1e-13  # keeps rounding from breaking the factorization
        self._factor = _cholesky(self._band)
        reduced = self._reduce()
        self.information, self.gradient = reduced[:-1, :-1], reduced[:-1, -1]

    def band_step(self, border_step: Array) -> Array:
        """The band unknowns that are best given the border unknowns."""
        pull = np.zeros(self._length)
        for rows in self._groups:
            rest = rows.target - (rows.border * border_step[rows.columns]).sum(axis=0)
            pull += self._pull(rows, rest)
        return dpbtrs(self._factor, pull, lower=1)[0]

    def covariance(self, functionals: Array, border_covariance: Array) -> Array:
        """Joint covariance of F linear functionals (length, F) of the band, then the border."""
        solved = dpbtrs(self._factor, functionals, lower=1)[0]
        lift = np.zeros((functionals.shape[1], self._border))
        for rows in self._groups:
            reach, columns = _reach(rows), rows.columns.ravel()
            for row, column in zip(lift, solved.T, strict=True):
                along = (rows.band * column[reach]).sum(axis=0)
                row -= np.bincount(columns, (rows.border * along).ravel(), self._border)
        cross = lift @ border_covariance
        own = functionals.T @ solved + cross @ lift.T
        return np.block([[own, cross], [cross.T, border_covariance]])

    def unexplained(self, rows: Rows, targets: Array) -> Array:
        """Inner products (V, V) of some targets (V, R) for a group, once the band has fitted them."""
        pulls = np.stack([self._pull(rows, target) for target in targets], axis=1)
        return targets @ targets.T - pulls.T @ dpbtrs(self._factor, pulls, lower=1)[0]

    def leverage(self, rows: Rows, shares: Array) -> float:
        """How many band unknowns some shares of a group's rows account for.

        That is a weighted trace of the hat matrix. It is also a slope of the log-determinant,
        which costs one more factorization where the inverse would cost a loop.
        """
        nudge = 1e-3
        nudged = _cholesky(self._band + self._band_of(rows, nudge * shares))
        return 2 * float(np.log(nudged[0] / self._factor[0]).sum() / np.log1p(nudge))

    def _pull(self, rows: Rows, target: Array) -> Array:
        return np.bincount(_reach(rows).ravel(), (rows.band * target).ravel(), self._length)

    def _band_of(self, rows: Rows, weights: Array | float = 1.0) -> Array:
        """A group's share of the band, in LAPACK's lower storage."""
        i, j = _lower_triangle(len(rows.band))
        cells = ((i - j) * self._length + j)[:, None] + rows.first
        products = (rows.band * weights)[i] * rows.band[j]
        total = np.bincount(cells.ravel(), products.ravel(), self._width * self._length)
        return total.reshape(self._width, self._length)

    def _reduce(self) -> Array:
        """The Schur complement, with the target as one more border column."""
        size, overlap = self._border + 1, self._width - 1
        reduced, carried = np.zeros((size, size)), np.zeros((overlap, size))
        for start in range(0, self._length, STRETCH):
            stop = min(start + STRETCH, self._length)
            corner, coupling = self._stretch(start, stop)
            coupling[:overlap] += carried
            solved = dtbtrs(self._factor[:, start:stop], coupling[:-overlap], uplo="L")[0]
            reduced += corner - solved.T @ solved
            if stop < self._length:
                carried = coupling[-overlap:] - self._bridge(stop) @ solved[-overlap:]
        return reduced

    def _stretch(self, start: int, stop: int) -> tuple[Array, Array]:
        """Border block and band-border coupling of the equations that start in a stretch."""
        size, height = self._border + 1, stop - start + self._width - 1
        corner, coupling = np.zeros(size * size), np.zeros(size * height)
        for rows in self._groups:
            part = slice(*np.searchsorted(rows.first, [start, stop]))
            target = rows.target[None, part]
            values = np.concatenate([rows.border[:, part], target])
            columns = np.concatenate([rows.columns[:, part], np.full(target.shape, size - 1)])
            cells = columns[:, None] * size + columns
            corner += np.bincount(cells.ravel(), (values[:, None] * values).ravel(), size * size)
            cells = columns[:, None] * height + (_reach(rows, part) - start)
            products = values[:, None] * rows.band[:, part]
            coupling += np.bincount(cells.ravel(), products.ravel(), size * height)
        return corner.reshape(size, size), coupling.reshape(size, height).T

    def _bridge(self, seam: int) -> Array:
        """The block of the Cholesky factor that ties the unknowns after a seam to those before."""
        overlap = self._width - 1
        before, after = _lower_triangle(overlap)
        block = np.zeros((overlap, overlap))
        block[after, before] = self._factor[overlap + after - before, seam - overlap + before]
        return block


def _reach(rows: Rows, part: slice = slice(None)) -> Array:
    return rows.first[part] + np.arange(len(rows.band))[:, None]


def _cholesky(band: Array) -> Array:
    factor, failed = dpbtrf(band, lower=1)
    if failed:
        raise np.linalg.LinAlgError("the band is not positive definite")
    return factor


@cache
def _lower_triangle(size: int) -> tuple[Array, Array]:
    return np.tril_indices(size)
