"""The robot's motion in the thesis's seven-dimensional state (12.2.3), written down or learned.

The state is s = (1, -x, -y, (x^2 + y^2) / 2, -cos, -sin, x cos + y sin), and the action is
a = (1, forward, left, cos turn, sin turn). The next state is a tensor N applied to s, s, a, a.
The last entry leaves out the thesis's half of the next step, which is not yet known.
"""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import square
from spectral_slam_ros.linalg.regression import outer_rows, regress

ONE, X, Y, HALF_SQUARE, COS, SIN, ALONG = range(7)
FORWARD, LEFT, COS_TURN, SIN_TURN = range(1, 5)
MOST_STEPS = 4000


def lift(xy: Array, yaw: Array) -> Array:
    x, y, cos, sin = xy.real, xy.imag, np.cos(yaw), np.sin(yaw)
    entries = [np.ones_like(cos), -x, -y, square(xy) / 2, -cos, -sin, x * cos + y * sin]
    return np.stack(entries, axis=-1)


def action(move: Array, turn: Array) -> Array:
    return np.stack([np.ones_like(turn), move.real, move.imag, np.cos(turn), np.sin(turn)], axis=-1)


def nominal_motion() -> Array:
    """Eq. 12.9, with its last two rows corrected and sideways motion added: (7, 7, 7, 5, 5)."""
    across = [(1, Y, COS), (-1, X, SIN)]  # y cos - x sin
    terms = {
        ONE: [(1, ONE, ONE, ONE, ONE)],
        X: [(1, X, ONE, ONE, ONE), (1, COS, ONE, FORWARD, ONE), (-1, SIN, ONE, LEFT, ONE)],
        Y: [(1, Y, ONE, ONE, ONE), (1, SIN, ONE, FORWARD, ONE), (1, COS, ONE, LEFT, ONE)],
        HALF_SQUARE: [
            (1, HALF_SQUARE, ONE, ONE, ONE),
            (1, ALONG, ONE, FORWARD, ONE),
            *((*term, LEFT, ONE) for term in across),
            *((0.5, ONE, ONE, axis, axis) for axis in (FORWARD, LEFT)),
        ],
        COS: [(1, COS, ONE, COS_TURN, ONE), (-1, SIN, ONE, SIN_TURN, ONE)],
        SIN: [(1, SIN, ONE, COS_TURN, ONE), (1, COS, ONE, SIN_TURN, ONE)],
        ALONG: [
            (1, ALONG, ONE, COS_TURN, ONE),
            *((*term, SIN_TURN, ONE) for term in across),
            (1, ONE, ONE, FORWARD, COS_TURN),
            (1, ONE, ONE, LEFT, SIN_TURN),
        ],
    }
    motion = np.zeros((7, 7, 7, 5, 5))
    for row, own in terms.items():
        for factor, *index in own:  # type: ignore[attr-defined]
            motion[(row, *index)] += factor
    return motion


def following(motion: Array, states: Array, actions: Array) -> Array:
    """Eq. 12.10, for rows of states and actions."""
    by_state = outer_rows(actions, actions) @ motion.reshape(-1, 25).T
    return np.einsum("nrij,ni,nj->nr", by_state.reshape(-1, 7, 7, 7), states, states)


def learn_motion(
    states: Array, actions: Array, prior: Array | None = None, ridge: float = 1e-12
) -> Array:
    """Algorithm 2, steps 4 and 5: regress each state on the last one times the action.

    What the data leaves open defaults to the `prior` model, or to standing still.
    """
    motion = np.zeros((7, 7, 7, 5, 5)) if prior is None else prior.copy()
    if prior is None:
        motion[np.arange(7), ONE, np.arange(7), ONE, ONE] = 1
    stride = len(actions) // MOST_STEPS + 1
    before, actions = states[:-1:stride], actions[::stride]
    change = states[1::stride] - following(motion, before, actions)
    i, j = np.triu_indices(7)
    k, m = np.triu_indices(5)
    state_pairs, action_pairs = before[:, i] * before[:, j], actions[:, k] * actions[:, m]
    correction = regress(outer_rows(state_pairs, action_pairs), change, ridge).T
    motion[:, i[:, None], j[:, None], k, m] += correction.reshape(7, len(i), len(k))
    return motion
