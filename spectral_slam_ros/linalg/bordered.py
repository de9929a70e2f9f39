"""Least squares whose normal matrix is a long band with a narrow border.

In SLAM the band is the chain of poses and the border is the map. The band is eliminated a
stretch at a time, so that time is linear in its length and the coupling is never stored whole.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.linalg.lapack import dpbtrf, dpbtrs, dtbtrs
from scipy.sparse import csc_matrix

from spectral_slam_ros.arrays import Array, Numbers
from spectral_slam_ros.linalg.runs import Runs

CELLS = 80_000  # band unknowns of one stretch times border unknowns: about what fits in the cache
SHORTEST_STRETCH = 400
TINY = 1e-100  # what decays along the band is kept from becoming denormal, which is slow


@dataclass(frozen=True)
class Rows:
    """R whitened equations, each on a few adjacent band unknowns and a few border unknowns."""

    first: Array  # (R,) sorted: the first band unknown of each equation
    band: Array  # (width, R) coefficients of that unknown and the next ones
    columns: Array  # (C, R) which border unknowns
    border: Array  # (C, R) their coefficients
    target: Array  # (R,)

    @cached_property
    def unknowns(self) -> Array:
        """(width, R) which band unknowns."""
        return self.first + np.arange(len(self.band))[:, None]

    @cached_property
    def runs(self) -> Runs:
        """Of the equations that begin at one unknown."""
        return Runs(self.first)

    def products(self, weights: Numbers) -> Array:
        """(entries, runs): each run's share of J'WJ, in the order of `_lower_triangle`."""
        runs, (lower, upper) = self.runs, _lower_triangle(len(self.band))
        weighted = self.band * weights
        if np.ptp(runs.sizes):
            return np.concatenate(
                [runs.sum(row * self.band[: k + 1]) for k, row in enumerate(weighted)]
            )
        left, right = (a.reshape(len(a), -1, runs.sizes[0]) for a in (weighted, self.band))
        return (left.transpose(1, 0, 2) @ right.transpose(1, 2, 0))[:, lower, upper].T

    def residuals(self, band: Array, border: Array) -> Array:
        """What a solution leaves of the target."""
        explained = (self.band * band.take(self.unknowns)).sum(axis=0)
        return self.target - explained - (self.border * border.take(self.columns)).sum(axis=0)


class BorderedSystem:
    """The normal equations of some `Rows`, reduced to the border by a Schur complement.

    `information` and `gradient` are the reduced matrix and right-hand side. The caller adds
    its priors, solves for the border, and gets the band from `band_step`. `ridge` is added to the
    band's diagonal, and has its length.
    """

    def __init__(self, groups: Sequence[Rows], ridge: Array, border: int) -> None:
        self._groups, self._length, self._border = groups, len(ridge), border
        self._width = max(len(rows.band) for rows in groups)
        self._band = np.sum([next(self._bands(rows, [1.0])) for rows in groups], axis=0)
        self._band[0] += ridge
        self._band[0] *= 1 + 1e-13  # keeps rounding from breaking the factorization
        self._factor = _cholesky(self._band)
        reduced = self._reduce()
        self.information, self.gradient = reduced[:-1, :-1], reduced[:-1, -1]

    @property
    def log_determinant(self) -> float:
        """Of the band."""
        return float(2 * np.log(self._factor[0]).sum())

    def band_step(self, border_step: Array) -> Array:
        """The band unknowns that are best given the border unknowns."""
        gradient = np.zeros(self._length)
        for rows in self._groups:
            rest = rows.target - (rows.border * border_step.take(rows.columns)).sum(axis=0)
            gradient += self._project(rows, rest)
        return dpbtrs(self._factor, gradient, lower=1)[0]

    def conditional(self, functionals: Array) -> tuple[Array, Array]:
        """F linear functionals (length, F) of the band, given the border.

        Returns their covariance (F, F), and the derivative of their mean in the border (F, B).
        """
        solved = dpbtrs(self._factor, functionals + TINY, lower=1)[0]
        lift = np.zeros((functionals.shape[1], self._border))
        for rows in self._groups:
            along = np.einsum("wr,fwr->fr", rows.band, solved.T.take(rows.unknowns, axis=1))
            for row, own in zip(lift, along, strict=True):
                row -= np.bincount(rows.columns.ravel(), (rows.border * own).ravel(), self._border)
        return functionals.T @ solved, lift

    def unexplained(self, rows: Rows, targets: Array) -> Array:
        """Inner products (V, V) of what the band cannot fit of a group's targets (V, R)."""
        gradients = np.stack([self._project(rows, target) for target in targets], axis=1)
        return targets @ targets.T - gradients.T @ dpbtrs(self._factor, gradients, lower=1)[0]

    def leverages(self, rows: Rows, shares: Array) -> Array:
        """How many band unknowns each of some weightings (V, R) of a group's rows accounts for.

        That is a weighted trace of the hat matrix. It is also a derivative of the log-determinant,
        which costs one more factorization where the inverse would cost a loop.
        """
        nudge = 1e-3
        nudged = (_cholesky(self._band + band)[0] for band in self._bands(rows, nudge * shares))
        growths = [np.log(diagonal / self._factor[0]).sum() for diagonal in nudged]
        return 2 * np.array(growths) / np.log1p(nudge)

    def _project(self, rows: Rows, target: Array) -> Array:
        """J' y over the band's unknowns."""
        return np.bincount(rows.unknowns.ravel(), (rows.band * target).ravel(), self._length)

    def _bands(self, rows: Rows, weightings: Iterable[Numbers]) -> Iterator[Array]:
        """J' W J over the band's unknowns for each W, in LAPACK's lower storage."""
        lower, upper = _lower_triangle(len(rows.band))
        cells = (
            rows.runs.keys * self._width + (upper * self._width + lower - upper)[:, None]
        ).ravel()
        for weights in weightings:
            band = np.bincount(cells, rows.products(weights).ravel(), self._length * self._width)
            yield band.reshape(self._length, self._width).T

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
                carried[abs(carried) < TINY] = 0
        return reduced

    def _stretch(self, start: int, stop: int, seam: int) -> tuple[Array, Array, Array]:
        """The border columns that a stretch touches, their block, and their coupling to the band.

        A unit column follows them for each of the `seam` unknowns.
        """
        parts = [slice(*np.searchsorted(rows.first, [start, stop])) for rows in self._groups]
        touched = np.arange(self._border + 1) == self._border
        for rows, part in zip(self._groups, parts, strict=True):
            touched[rows.columns[:, part].ravel()] = True
        place, count = np.cumsum(touched) - 1, int(touched.sum())
        size, height = count + seam, stop - start + self._width - 1
        corner, coupling = np.zeros((size, size)), np.zeros((height, size))
        for rows, part in zip(self._groups, parts, strict=True):
            target, width = rows.target[part], len(rows.band)
            cells = place.take(rows.columns[:, part]) + count * np.arange(len(target))
            border = np.bincount(cells.ravel(), rows.border[:, part].ravel(), count * len(target))
            border = border.reshape(-1, count).astype(float, copy=False)
            border[:, -1] = target
            unknowns = np.ravel(rows.unknowns[:, part] - start, "F").astype(np.int32)
            starts = np.arange(0, len(unknowns) + 1, width, dtype=np.int32)
            band = csc_matrix(
                (rows.band[:, part].ravel("F"), unknowns, starts), (height, len(target))
            )
            corner[:count, :count] += border.T @ border
            coupling[:, :count] += band @ border
        coupling[:seam, count:] = np.eye(seam)
        return np.flatnonzero(touched), corner, coupling

    def _bridge(self, seam: int) -> Array:
        """The block of the Cholesky factor that ties the unknowns after a seam to those before."""
        overlap = self._width - 1
        before, after = _lower_triangle(overlap)
        block = np.zeros((overlap, overlap))
        block[after, before] = self._factor[overlap + after - before, seam - overlap + before]
        return block


def _cholesky(band: Array) -> Array:
    factor, failed = dpbtrf(band, lower=1)
    if failed:
        raise np.linalg.LinAlgError("the band is not positive definite")
    return factor


@cache
def _lower_triangle(size: int) -> tuple[Array, Array]:
    return np.tril_indices(size)
