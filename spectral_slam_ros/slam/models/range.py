"""The range measurement, in two dimensions or three.

    range = range_scale * sqrt(|tag - beacon|^2 + squared_height) + offset
    tag = position + R(yaw) lever_arm,  `range_delay` seconds before the range's stamp

In the plane, `squared_height` is that of the beacon above the tag. Its square is the unknown,
because a range is nearly linear in that, and cannot tell above from below.
"""

import math

import numpy as np

from spectral_slam_ros.arrays import Array, Numbers
from spectral_slam_ros.geometry.vectors import Vector, cos_sin, cross, dot, rotate
from spectral_slam_ros.slam.data.odometry import Increment
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.models.motion import Linearized, MotionModel, Prediction
from spectral_slam_ros.slam.models.parameters import Jacobian, Parameters, Term

RANGE_SCALE = Term("range_scale", default=1.0, deviation=0.1)
RANGE_DELAY = Term("range_delay")
LEVER_ARM = Term("lever_arm", vector=True)
BEACONS = Term("beacons", per_beacon=True, vector=True, deviation=math.inf)
SQUARED_HEIGHTS = Term("squared_heights", per_beacon=True, lowest=0.0)
OFFSETS = Term("offsets", per_beacon=True)
RANGE_TERMS = (RANGE_SCALE, RANGE_DELAY, LEVER_ARM, BEACONS, SQUARED_HEIGHTS, OFFSETS)


def linearize_ranges(
    motion: MotionModel, start: Vector, increment: Increment, parameters: Parameters, ranges: Ranges
) -> Linearized:
    """Of one range or many, each stamped an increment away from a state, such as a keyframe."""
    prediction = _at_measurement(motion, start, increment, parameters)
    state, beacon = prediction.state, ranges.beacon
    dimension, scale = parameters.layout.dimension, parameters.scalar(RANGE_SCALE)
    cos, sin = cos_sin(state[dimension])
    arm = rotate(parameters.vector(LEVER_ARM), cos, sin)
    sight = [
        p + a - b for p, a, b in zip(state, arm, parameters.vector(BEACONS, beacon), strict=False)
    ]
    slant = slant_range(sight, parameters.scalar(SQUARED_HEIGHTS, beacon))
    residual = scale * slant + parameters.scalar(OFFSETS, beacon) - ranges.range

    per_metre = scale / slant
    by_tag = [part * per_metre for part in sight]
    by_pose = [*by_tag, cross(arm, by_tag)]
    by_state, by_motion = prediction.pullback(by_pose)
    by_terms: list[tuple[Term, Vector]] = [
        (RANGE_SCALE, [slant]),
        (RANGE_DELAY, [-dot(by_pose, prediction.rate)]),
        (LEVER_ARM, rotate(by_tag, cos, -sin)),
        (BEACONS, [-part for part in by_tag]),
        (SQUARED_HEIGHTS, [per_metre / 2]),
        (OFFSETS, [1.0]),
    ]
    return Linearized(residual, Jacobian(by_state, by_motion + by_terms))


def slant_range(sight: Vector, squared_height: Numbers = 0.0) -> Numbers:
    """The length of a line of sight. It is never quite zero, so that it can be divided by."""
    return (dot(sight, sight) + (squared_height + 1e-24)) ** 0.5


def tag_positions(
    motion: MotionModel, start: Vector, increment: Increment, parameters: Parameters
) -> Array:
    """(d, ...): where ranges with these stamps were measured from."""
    state = _at_measurement(motion, start, increment, parameters).state
    dimension = parameters.layout.dimension
    arm = rotate(parameters.vector(LEVER_ARM), *cos_sin(state[dimension]))
    return np.array([p + a for p, a in zip(state, arm, strict=False)])


def distances(parameters: Parameters, beacon: Numbers, reading: Numbers) -> Numbers:
    """The model inverted: |tag - beacon| from a reading. In the plane, that is along the floor."""
    slant = (reading - parameters.scalar(OFFSETS, beacon)) / parameters.scalar(RANGE_SCALE)
    squared = slant**2 - parameters.scalar(SQUARED_HEIGHTS, beacon)
    return np.sqrt(np.maximum(squared, 1e-4 * slant**2))


def _at_measurement(
    motion: MotionModel, start: Vector, increment: Increment, parameters: Parameters
) -> Prediction:
    delay = parameters.scalar(RANGE_DELAY)
    return motion.predict(start, increment.shortened(delay) if delay else increment, parameters)
