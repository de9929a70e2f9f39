"""An extended Kalman filter over the pose, the calibration and the beacons."""

import cmath
import math
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dger

from spectral_slam_ros.slam.models.belief import POSE, Belief
from spectral_slam_ros.slam.models.noise import OUTLIER, range_weight
from spectral_slam_ros.slam.models.parameters import (
    FIRST_BEACON,
    GYRO_BIAS,
    RANGE_SCALE,
    TAG_X,
    TAG_Y,
    WHEEL_GAIN,
)


class Step(NamedTuple):
    """From one odometry message to the next."""

    move: complex  # forward + i left
    turn: float
    duration: float
    doubt: float = 0.0  # variance of a move that the odometry missed


class Sight(NamedTuple):
    """A range, and where the odometry says it was taken, relative to the present pose."""

    beacon: int
    range: float
    offset: complex
    twist: float
    age: float
    slack: float
    sharing: int  # how many ranges hang from the same stretch of odometry


class Filter:
    """Advances a belief in place."""

    def __init__(self, belief: Belief) -> None:
        self.belief = belief
        belief.covariance = np.ascontiguousarray(belief.covariance)
        self._jacobian = np.eye(POSE, POSE + GYRO_BIAS + 1)

    def predict(self, step: Step) -> None:
        belief, jacobian = self.belief, self._jacobian
        covariance, noise, values = belief.covariance, belief.noise, belief.parameters.values
        bend = values.item(GYRO_BIAS) * step.duration
        driven = step.move * cmath.rect(1, belief.yaw - bend / 2)
        move = values.item(WHEEL_GAIN) * driven
        belief.xy += move
        belief.yaw += step.turn - bend

        jacobian[0, 2], jacobian[1, 2] = -move.imag, move.real
        jacobian[0, POSE + WHEEL_GAIN], jacobian[1, POSE + WHEEL_GAIN] = driven.real, driven.imag
        jacobian[2, POSE + GYRO_BIAS] = -step.duration
        width = jacobian.shape[1]
        covariance[:POSE] = jacobian @ covariance[:width]
        covariance[:, :POSE] = covariance[:, :width] @ jacobian.T

        turned, distance = abs(step.turn), abs(move)
        turn_variance = noise.turn_variance(turned, step.duration)
        variance = noise.step_variance(distance, turned, step.duration) + step.doubt
        variance += turn_variance * distance**2 / 3
        covariance[0, 0] += variance
        covariance[1, 1] += variance
        covariance[2, 2] += turn_variance

    def update(self, sight: Sight) -> tuple[float, bool]:
        """Take in a range to a placed beacon.

        Returns its residual, and whether that is plausible.
        """
        belief, parameters = self.belief, self.belief.parameters
        covariance, noise, value = belief.covariance, belief.noise, parameters.values.item
        x = FIRST_BEACON + 2 * sight.beacon
        height = parameters.first_height + sight.beacon
        offset = parameters.first_offset + sight.beacon
        facing = cmath.rect(1, belief.yaw)
        body = cmath.rect(1, belief.yaw + sight.twist)
        arm = facing * sight.offset * value(WHEEL_GAIN) + body * complex(value(TAG_X), value(TAG_Y))
        away = belief.xy + arm - complex(value(x), value(x + 1))
        slant = math.sqrt(abs(away) ** 2 + max(value(height), 0) + 1e-24)
        scale = value(RANGE_SCALE)
        residual = sight.range - scale * slant - value(offset)

        pull = away * scale / slant
        on_body = pull / body
        slope = np.zeros(POSE + len(parameters.values))
        slope[:POSE] = pull.real, pull.imag, (pull * arm.conjugate()).imag
        own = slope[POSE:]
        own[RANGE_SCALE], own[TAG_X], own[TAG_Y] = slant, on_body.real, on_body.imag
        own[x], own[x + 1], own[height], own[offset] = -pull.real, -pull.imag, scale / slant / 2, 1
        slope = slope[: len(covariance)]
        spread = covariance @ slope
        predicted = max(float(spread @ slope), 0.0)

        lever, turned = abs(sight.offset), abs(sight.twist)
        drift = noise.step_variance(lever, turned, sight.age)
        drift += noise.turn_variance(turned, sight.age) * lever**2 / 3
        # A vague beacon lies on an arc, not on the tangent that the filter assumes.
        vagueness = covariance.item(POSE + x, POSE + x) + covariance.item(
            POSE + x + 1, POSE + x + 1
        )
        bow = vagueness / slant
        variance = noise.range**2 + sight.slack + drift * sight.sharing + bow**2 / 2
        squared = residual**2 / (predicted + variance)
        total = predicted + variance / range_weight(squared)

        change = spread * (residual / total)
        belief.xy += complex(change.item(0), change.item(1))
        belief.yaw += change.item(2)
        parameters.values[: len(change) - POSE] += change[POSE:]
        dger(-1 / total, spread, spread, a=covariance.T, overwrite_a=True)
        return residual, squared < OUTLIER**2
