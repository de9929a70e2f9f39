"""The stable dynamics nearest to a least-squares estimate, by constraint generation (chapter 7)."""

import numpy as np
from scipy.optimize import nnls

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.linalg.regression import ridged

LIMIT = 1 - 1e-6
MOST_ROUNDS = 3000


def spectral_radius(matrix: Array) -> float:
    return float(abs(np.linalg.eigvals(matrix)).max())


def stabilize(dynamics: Array, second: Array, contract: bool = False) -> Array:
    """`second` is the second moment of the states that the dynamics were fitted on.

    With `contract`, it goes on until the top singular value is one, which is Lacy and
    Bernstein's LB-1: stable too, but further from the data.
    """

    def excess(matrix: Array) -> float:
        if contract:
            return float(np.linalg.norm(matrix, 2)) - 1.002
        return spectral_radius(matrix) - LIMIT

    inverse = np.linalg.inv(ridged(second, 1e-10))
    size = len(dynamics)
    lefts = np.zeros((0, size))
    rights = np.zeros((0, size))
    outside = dynamics
    inside = dynamics
    for _ in range(MOST_ROUNDS):
        if excess(inside) <= 0:
            break
        outside = inside
        left, values, right = np.linalg.svd(outside)
        count = max(int((values > 1).sum()), 1) if contract else 1
        lefts = np.vstack([lefts, left.T[:count]])
        rights = np.vstack([rights, right[:count]])
        # Eq. 7.5 through its dual, which has one unknown for each constraint  u' A v <= 1.
        pulls = rights @ inverse
        root = np.linalg.cholesky(ridged((lefts @ lefts.T) * (pulls @ rights.T), 1e-10))
        over = ((lefts @ dynamics) * rights).sum(axis=1) - (1 - 1e-4)
        weights = nnls(root.T, np.linalg.solve(root, over), maxiter=100 * len(over))[0]
        inside = dynamics - (lefts.T * weights) @ pulls
        lefts, rights = lefts[weights > 0], rights[weights > 0]
    else:
        inside = inside / (1 + excess(inside)) * LIMIT**2
    if contract or inside is dynamics:
        return inside

    for _ in range(30):  # 7.2.4: bisect back to the edge of stability
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if excess(middle) <= 0 else (inside, middle)
    return inside
