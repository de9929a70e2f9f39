"""Every model's Jacobian against finite differences, in two dimensions and three."""

import numpy as np
import pytest

from spectral_slam_ros.slam.data.odometry import Increment
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.models.constant_velocity import ConstantVelocity
from spectral_slam_ros.slam.models.motion import Linearized
from spectral_slam_ros.slam.models.odometry import ODOMETRY_TERMS, OdometryModel
from spectral_slam_ros.slam.models.parameters import Layout, Parameters
from spectral_slam_ros.slam.models.range import RANGE_TERMS, linearize_ranges

BEACON, TAG = 1, 1


def predicted(motion, states, increment, parameters):
    """What the filter's prediction differentiates."""
    prediction = motion.predict(states[0], increment, parameters)
    axes = np.eye(len(states[0])).tolist()
    return list(map(Linearized, prediction.state, map(prediction.pullback, axes)))


def between(motion, states, increment, parameters):
    return motion.linearize(*states, increment, parameters)


def ranged(motion, states, increment, parameters):
    reading = Ranges(0, BEACON, 3, 0, tag=TAG, roll=0.4, pitch=-0.7)
    return [linearize_ranges(motion, states[0], increment, parameters, reading)]


@pytest.mark.parametrize("function", [predicted, between, ranged])
@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("vehicle", ["odometry", "a tag", "two tags"])
@pytest.mark.parametrize("seed", range(2))
def test_jacobians_match_finite_differences(function, dimension, vehicle, seed):
    rng, motion, size = np.random.default_rng(seed), OdometryModel(dimension), 2 * (dimension + 1)
    if vehicle != "odometry":
        motion = ConstantVelocity(dimension, turning=vehicle == "two tags")
        size += 2 * len(motion.rate_levels)
    terms = [*ODOMETRY_TERMS, *RANGE_TERMS]
    layout = Layout(terms, ("a", "b", "c"), dimension, {"b": 2.0}, 0.3, ("left", "right"))
    displacement, velocity = rng.normal(size=(2, dimension)).tolist()
    increment = Increment(displacement, *rng.random(len(Increment._fields) - 2), velocity)
    point = np.append(rng.normal(0, 3, size), rng.uniform(0.5, 1.5, layout.size))

    def at(values):
        states = values[:size].reshape(2, -1).tolist()
        return function(motion, states, increment, Parameters(layout, values[size:]))

    for row, (_, jacobian) in enumerate(at(point)):
        analytic = np.zeros(len(point))
        analytic[: len(jacobian.state)] = jacobian.state
        for term, components in jacobian.parameters:
            analytic[size:][layout.columns(term, BEACON, TAG)] += components
        steps = 1e-6 * np.eye(len(point))
        numeric = [
            (at(point + h)[row].residual - at(point - h)[row].residual) / 2e-6 for h in steps
        ]
        np.testing.assert_allclose(analytic, numeric, atol=1e-7)
