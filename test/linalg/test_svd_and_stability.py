import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from spectral_slam_ros.linalg.regression import moment, regress
from spectral_slam_ros.linalg.stability import spectral_radius, stabilize
from spectral_slam_ros.linalg.svd import IncrementalSVD


@given(st.integers(0, 999), st.integers(1, 9))
def test_the_incremental_svd_is_exact_without_truncation(seed, block):
    one, two = np.random.default_rng(seed).normal(size=(2, 30, 6))
    svd = IncrementalSVD(6, 6, 6)
    for first in range(0, 30, block):
        svd.add(one[first : first + block], two[first : first + block])
    np.testing.assert_allclose(svd.left * svd.values @ svd.right.T, one.T @ two, atol=1e-10)
    np.testing.assert_allclose(svd.values, np.linalg.svd(one.T @ two)[1])


def unstable(seed, size):
    rng = np.random.default_rng(seed)
    dynamics, states = rng.normal(size=(size, size)), [rng.normal(size=size)]
    dynamics *= 1.1 / spectral_radius(dynamics)
    for _ in range(4 * size):
        states.append(dynamics @ states[-1] + rng.normal(0, 0.1, size))
    before, after = np.array(states[:-1]), np.array(states[1:])
    return (
        regress(before, after, 0).T,
        moment(before, before),
        lambda a: ((after - before @ a.T) ** 2).sum(),
    )


@pytest.mark.parametrize("seed", range(8))
def test_constraint_generation_is_stable_and_beats_lb1(seed):
    plain, second, error = unstable(seed, 6)
    ours, bounded = stabilize(plain, second), stabilize(plain, second, contract=True)
    assert 0.999 < spectral_radius(ours) < 1 < spectral_radius(plain)
    # LB-1 stops with its top singular value up to 0.2% over one, which can be worth 2% of error.
    assert error(plain) < error(ours) <= 1.02 * error(bounded)


def test_lb1_matches_a_general_optimizer():
    plain, second, error = unstable(1, 2)
    limit = {"type": "ineq", "fun": lambda a: 1 - np.linalg.svd(a.reshape(2, 2))[1]}
    best = minimize(lambda a: error(a.reshape(2, 2)), plain.ravel() / 3, constraints=limit).fun
    assert error(stabilize(plain, second, contract=True)) == pytest.approx(best, rel=0.05)


@pytest.mark.parametrize(("length", "block"), [(5, 12), (50, 3), (3000, 3)])
def test_each_way_to_a_basis_gives_the_dense_sum(length, block):
    rng, svd = np.random.default_rng(0), IncrementalSVD(length, length, 6)
    one, two = rng.normal(size=(2, 24, 4)) @ rng.normal(size=(2, 4, length))
    for first in range(0, 24, block):
        svd.add(one[first : first + block], two[first : first + block])
    np.testing.assert_allclose(
        (svd.left * svd.values) @ svd.right[:5].T, one.T @ two[:, :5], 0, 1e-8
    )
    np.testing.assert_allclose(svd.right.T @ svd.right, np.eye(len(svd.values)), 0, 1e-8)
