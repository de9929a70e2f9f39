"""Least squares whose normal matrix is a long band with a narrow border.

In SLAM the band is the chain of poses and the border is the map. The band is eliminated a
stretch at a time, so that time is linear in its length and the coupling is never stored whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.linalg.lapack import dpbtrf, dpbtrs, dtbtrs

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.linalg.runs import Runs

CELLS = 80_000  # band unknowns of one stretch times border unknowns: about what fits in the cache
SHORTEST_STRETCH = 400


@dataclass(frozen=True)
class Rows:
    """R whitened equations, each on a few adjacent band unknowns and a few border unknowns."""

    first: Array  # (R,) sorted: the first band unknown of each equation
    band: Array  # (width, R) coefficients of that unknown and the next ones
    columns: Array  # (C, R) which border unknowns
    border: Array  # (C, R) their coefficients
    target: Array  # (R,)

    @cached_property
    def runs(self) -> Runs:
        return Runs(self.first)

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
        """Inner products (V, V) of what the band cannot fit of a group's targets (V, R)."""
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
        # Equations with one `first` share their cells, so sum them before scattering.
        band = np.zeros((self._width, self._length))
        runs = rows.runs
        weighted = rows.band * weights
        for column, coefficients in enumerate(weighted):
            sums = runs.sum(rows.band[column:] * coefficients)
            band[: len(sums), runs.keys + column] += sums
        return band

    def _reduce(self) -> Array:
        """The Schur complement, with the target as one more border column.

        A stretch touches few border unknowns, and all that came before reaches it through the
        few unknowns at the seam. So it is solved on those columns alone, then lifted to the rest.
        """
        size, overlap = self._border + 1, self._width - 1
        reduced = np.zeros((size, size))
        carried = np.zeros((overlap, size))
        stretch = max(SHORTEST_STRETCH, CELLS // size)
        for start in range(0, self._length, stretch):
            stop = min(start + stretch, self._length)
            touched, corner, coupling = self._stretch(start, stop, overlap * (start > 0))
            lift = np.vstack([touched[:, None] == np.arange(size), carried])[: len(corner)]
            solved = dtbtrs(self._factor[:, start:stop], coupling[:-overlap], uplo="L")[0]
            reduced += lift.T @ (corner - solved.T @ solved) @ lift
            if stop < self._length:
                carried = (coupling[-overlap:] - self._bridge(stop) @ solved[-overlap:]) @ lift
                carried[abs(carried) < 1e-100] = 0  # denormal numbers are slow
        return reduced

    def _stretch(self, start: int, stop: int, seam: int) -> tuple[Array, Array, Array]:
        """The border columns that a stretch touches, their block, and their coupling to the band.

        A unit column follows them for each of the `seam` unknowns.
        """
        parts = [slice(*np.searchsorted(rows.first, [start, stop])) for rows in self._groups]
        touched = np.arange(self._border + 1) == self._border
        for rows, part in zip(self._groups, parts, strict=True):
            touched[rows.columns[:, part]] = True
        place, count = np.cumsum(touched) - 1, int(touched.sum())
        size, height = count + seam, stop - start + self._width - 1
        corner = np.zeros((size, size))
        coupling = np.zeros((size, height))
        for rows, part in zip(self._groups, parts, strict=True):
            target = rows.target[None, part]
            values = np.concatenate([rows.border[:, part], target])
            columns = np.concatenate(
                [place[rows.columns[:, part]], np.full(target.shape, count - 1)]
            )
            _add(corner, columns[:, None] * size + columns, values[:, None] * values)
            cells = columns[:, None] * height + (_reach(rows, part) - start)
            _add(coupling, cells, values[:, None] * rows.band[:, part])
        coupling[count:, :seam] = np.eye(seam)
        return np.flatnonzero(touched), corner, coupling.T

    def _bridge(self, seam: int) -> Array:
        """The block of the Cholesky factor that ties the unknowns after a seam to those before."""
        overlap = self._width - 1
        before, after = _lower_triangle(overlap)
        block = np.zeros((overlap, overlap))
        block[after, before] = self._factor[overlap + after - before, seam - overlap + before]
        return block


def _add(matrix: Array, cells: Array, values: Array) -> None:
    matrix += np.bincount(cells.ravel(), values.ravel(), matrix.size).reshape(matrix.shape)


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
