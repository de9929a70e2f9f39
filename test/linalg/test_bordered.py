"""The banded solver against dense least squares."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spectral_slam_ros.linalg import bordered
from spectral_slam_ros.linalg.bordered import BorderedSystem, Rows


def problem(seed, length, border):
    rng, groups, blocks = np.random.default_rng(seed), [], []
    for width in (6, 3):
        first = np.repeat(np.arange(length - width + 1), 3)
        count = len(first)
        rows = Rows(
            first, rng.normal(size=(width, count)), rng.integers(border, size=(2, count)),
            rng.normal(size=(2, count)), rng.normal(size=count),
        )  # fmt: skip
        dense = np.zeros((count, length + border))
        np.add.at(dense, (np.arange(count), first + np.arange(width)[:, None]), rows.band)
        np.add.at(dense, (np.arange(count), length + rows.columns), rows.border)
        groups.append(rows)
        blocks.append(dense)
    return groups, blocks


@given(st.integers(0, 999), st.integers(20, 70), st.integers(1, 9), st.integers(6, 40))
def test_solution_and_covariance_match_dense_algebra(seed, length, border, stretch):
    groups, blocks = problem(seed, length, border)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bordered, "SHORTEST_STRETCH", stretch)
        patch.setattr(bordered, "CELLS", 0)
        system = BorderedSystem(groups, np.zeros(length), border)
    dense, target = np.vstack(blocks), np.concatenate([rows.target for rows in groups])

    step = np.linalg.solve(system.information, system.gradient)
    expected = np.linalg.lstsq(dense, target, rcond=None)[0]
    np.testing.assert_allclose(np.append(system.band_step(step), step), expected, atol=1e-8)

    (given, lift), of_border = system.conditional(np.eye(length)), np.linalg.inv(system.information)
    cross = lift @ of_border
    joint = np.block([[given + cross @ lift.T, cross], [cross.T, of_border]])
    np.testing.assert_allclose(joint, np.linalg.inv(dense.T @ dense), atol=1e-8)


def test_leverage_is_the_trace_of_the_hat_matrix():
    groups, blocks = problem(0, 40, 3)
    band = np.vstack(blocks)[:, :40]
    hat = np.diag(band @ np.linalg.pinv(band))[: len(blocks[0])]
    shares = np.linspace(0, 1, len(hat))
    assert BorderedSystem(groups, np.zeros(40), 3).leverages(groups[0], shares[None])[
        0
    ] == pytest.approx(shares @ hat, rel=2e-3)
