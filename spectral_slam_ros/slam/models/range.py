"""The range measurement, in two dimensions or three.

    range = range_scale * sqrt(|tag - beacon|^2 + height^2) + common_offset + offsets
    tag = position + R(yaw) R(tilt) lever_arm

The pose is that of  range_delay + clock_drift * time  before the range's stamp.
`height` is for the plane: that of the beacon above the tag. Where nobody has given the beacon's
z, its square is the unknown, because a range is nearly linear in that and cannot tell up from down.
"""

import math
from operator import add

import numpy as np

from spectral_slam_ros.arrays import Array, Numbers
from spectral_slam_ros.geometry.rotations import tilted, untilted
from spectral_slam_ros.geometry.vectors import Vector, cos_sin, cross, dot, rotate
from spectral_slam_ros.slam.data.odometry import Increment
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.models.motion import Linearized, MotionModel, Prediction
from spectral_slam_ros.slam.models.parameters import Jacobian, Parameters, Term

RANGE_SCALE = Term("range_scale", default=1.0, deviation=0.1)
RANGE_DELAY = Term("range_delay", largest=0.4)  # s
CLOCK_DRIFT = Term("clock_drift", largest=0.002)  # s/s
COMMON_OFFSET = Term("common_offset", largest=0.8)  # m: the tag's antenna delay
TAG_HEIGHT = Term("tag_z")  # m
LEVER_ARM = Term("lever_arm", per="tag", vector=True, largest=0.6)  # m
TAG_OFFSETS = Term("tag_offsets", per="tag")  # m: how their antenna delays differ
BEACONS = Term("beacons", per="beacon", vector=True, deviation=math.inf)
SQUARED_HEIGHTS = Term("squared_heights", per="beacon", lowest=0.0, largest=40.0)  # m^2
OFFSETS = Term("offsets", per="beacon", largest=0.3)  # m
ROBOT_TERMS = RANGE_SCALE, RANGE_DELAY, CLOCK_DRIFT, COMMON_OFFSET, TAG_HEIGHT, LEVER_ARM
RANGE_TERMS = *ROBOT_TERMS, TAG_OFFSETS, BEACONS, SQUARED_HEIGHTS, OFFSETS


def linearize_ranges(
    motion: MotionModel, start: Vector, increment: Increment, parameters: Parameters, ranges: Ranges
) -> Linearized:
    """Of one range or many, each stamped an increment away from a state, such as a keyframe."""
    prediction = _at_measurement(motion, start, increment, parameters, ranges)
    state, beacon, layout = prediction.state, ranges.beacon, parameters.layout
    cos, sin = cos_sin(state[layout.dimension])
    arm, place = (
        rotate(_level_arm(parameters, ranges), cos, sin),
        parameters.vector(BEACONS, beacon),
    )
    sight = [p + a - b for p, a, b in zip(state, arm, place, strict=False)]
    rise, squared_height, offset = _vertical_and_offset(parameters, beacon, ranges.tag)
    slant, scale = slant_range(sight, squared_height), parameters.scalar(RANGE_SCALE)

    per_metre = scale / slant
    by_tag = [part * per_metre for part in sight]
    by_pose = [*by_tag, cross(arm, by_tag)]
    by_state, by_motion = prediction.pullback(by_pose)
    by_delay = -dot(by_pose, prediction.rate)
    by_arm = rotate(by_tag, cos, -sin)
    if ranges.roll is not None:
        by_arm = untilted(by_arm, ranges.roll, ranges.pitch)
    by_terms: list[tuple[Term, Vector]] = [
        (RANGE_SCALE, [slant]),
        (RANGE_DELAY, [by_delay]),
        (CLOCK_DRIFT, [by_delay * (ranges.time - layout.epoch)]),
        (COMMON_OFFSET, [1.0]),
        (TAG_HEIGHT, [-rise * per_metre]),
        (LEVER_ARM, by_arm),
        (TAG_OFFSETS, [1.0]),
        (BEACONS, [-part for part in by_tag]),
        (SQUARED_HEIGHTS, [per_metre / 2]),
        (OFFSETS, [1.0]),
    ]
    return Linearized(
        scale * slant + offset - ranges.range, Jacobian(by_state, by_motion + by_terms)
    )


def slant_range(sight: Vector, squared_height: Numbers = 0.0) -> Numbers:
    """The length of a line of sight. It is never quite zero, so that it can be divided by."""
    return (dot(sight, sight) + (squared_height + 1e-24)) ** 0.5


def tag_positions(
    motion: MotionModel, start: Vector, increment: Increment, parameters: Parameters, ranges: Ranges
) -> Array:
    """(d, ...): where the ranges were measured from."""
    state = _at_measurement(motion, start, increment, parameters, ranges).state
    arm = rotate(_level_arm(parameters, ranges), *cos_sin(state[parameters.layout.dimension]))
    return np.array(np.broadcast_arrays(*map(add, state, arm)))


def distances(parameters: Parameters, ranges: Ranges) -> Numbers:
    """The model inverted: |tag - beacon| from a reading. In the plane, that is along the floor."""
    _, squared_height, offset = _vertical_and_offset(parameters, ranges.beacon, ranges.tag)
    slant = (ranges.range - offset) / parameters.scalar(RANGE_SCALE)
    return np.sqrt(np.maximum(slant**2 - squared_height, 1e-4 * slant**2))


def _level_arm(parameters: Parameters, ranges: Ranges) -> Vector:
    arm = parameters.vector(LEVER_ARM, ranges.tag)
    return arm if ranges.roll is None else tilted(arm, ranges.roll, ranges.pitch)


def _vertical_and_offset(
    parameters: Parameters, beacon: Numbers, tag: Numbers
) -> tuple[Numbers, Numbers, Numbers]:
    """How far a given z is above the tag, the whole squared height, and the whole offset."""
    z, given = parameters.layout.heights(beacon)
    rise = (z - parameters.scalar(TAG_HEIGHT)) * given
    offset = parameters.scalar(COMMON_OFFSET) + parameters.scalar(TAG_OFFSETS, tag)
    offset = offset + parameters.scalar(OFFSETS, beacon)
    return rise, rise * rise + parameters.scalar(SQUARED_HEIGHTS, beacon), offset


def _at_measurement(
    motion: MotionModel, start: Vector, increment: Increment, parameters: Parameters, ranges: Ranges
) -> Prediction:
    delay, drift = parameters.scalar(RANGE_DELAY), parameters.scalar(CLOCK_DRIFT)
    if delay or drift:
        increment = increment.shortened(delay + drift * (ranges.time - parameters.layout.epoch))
    return motion.predict(start, increment, parameters)
