"""Global localization: the robot's pose in a map, from a short stretch and no initial pose."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.vectors import dot, is_flat, norm, rotated, wrap
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.data.odometry import Increment, Preintegration, heading_jitter
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.data.screening import screen
from spectral_slam_ros.slam.init.irls import descend
from spectral_slam_ros.slam.init.multilateration import multilaterate
from spectral_slam_ros.slam.models.belief import Belief
from spectral_slam_ros.slam.models.evidence import MARGIN, rank
from spectral_slam_ros.slam.models.losses import OUTLIER, RANGE_LOSS, skewed
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import (
    BEACONS,
    COMMON_OFFSET,
    LEVER_ARM,
    RANGE_DELAY,
    distances,
    linearize_ranges,
    tag_positions,
)

HEADINGS = 24
WIDTHS = 10.0, 3.0, 1.0, 1.0, 1.0, 1.0  # of the loss at each step of a descent, in deviations
MOST_RANGES = 120
FEWEST_INLIERS = 12
REACH = 60.0  # range deviations of the latest driving that are taken as rigid
HEADING_DEVIATION = 0.25  # rad; the filter's linearization holds within this

USUAL_ARM = 0.2  # m; the deviation of a lever arm that nobody has given or estimated

DRIVE = "give its pose, or drive a few metres, with a turn"
SEARCHING = f"the robot has not found itself in the map yet; {DRIVE}"
ELSEWHERE = "the ranges put the robot away from its given or last pose"


class Hint(NamedTuple):
    """Where the robot was last known to be, or where somebody says that it is."""

    x: float
    y: float
    yaw: float
    deviation: float  # of each of x and y
    yaw_deviation: float


def relocalize(
    odometry: Trajectory,
    ranges: Ranges,
    prior: Prior,
    noise: Noise | None,
    hint: Hint | None = None,
    slipping: Array | None = None,
) -> Belief:
    """The belief at the odometry's end. Raises `NotObservable` unless one pose stands out.

    A `hint` gives the heading where the ranges leave it open, if they bear out its position.
    `slipping` is a state whose heading stands, unless the odometry explains the ranges far better
    than standing still does.
    """
    odometry = odometry.within(prior.dimension)
    ranges = ranges[prior.known[ranges.beacon]]
    if len(ranges) < FEWEST_INLIERS:
        raise NotObservable("too few ranges are to beacons of the map")
    if np.ptp(ranges.beacon) == 0:
        raise NotObservable("only one beacon of the map is in reach")
    ranges, rough = screen(ranges, odometry)
    if noise is None:
        if len(ranges) < 3 * FEWEST_INLIERS and not hint:
            raise NotObservable(SEARCHING)
        jitter = heading_jitter(odometry)
        noise = Noise.first_guess(rough, REACH * rough, np.ptp(odometry.times), jitter)
        noise = replace(noise, multipath=rough)  # until a solve shows that there is less
    elif not all(getattr(noise, level) for level in prior.motion.levels):  # mapped without wheels
        usual = Noise.first_guess(noise.total, REACH * noise.total, 10.0, 0.0)
        noise = noise.completed(usual, prior.motion.levels)
    travel = odometry.travel_at(ranges.time)
    behind = travel[-1] - travel
    recent = np.flatnonzero(behind <= max(REACH * noise.total, behind[-FEWEST_INLIERS]))
    ranges = ranges[recent[:: -(len(recent) // MOST_RANGES + 1)]]
    back_to = partial(Preintegration(odometry), odometry.times[-1:], [0])
    back = back_to(ranges.time)
    variance = noise.variance(ranges) + prior.variance[BEACONS][0, ranges.beacon]
    variance += prior.motion.position_variance(back, noise) + (0.005 * ranges.range) ** 2

    try:
        state, covariance, blocked = _best_pose(ranges, back, prior, variance, noise, None)
    except NotObservable:
        if not hint:
            raise
        state, covariance, blocked = _best_pose(ranges, back, prior, variance, noise, hint)
    if slipping is not None or back.distance.max() > noise.total:
        # The rival is that the wheels spin, and the robot stands wherever suits the ranges.
        still = back_to(np.full(len(ranges), odometry.times[-1]))
        standing = state if slipping is None else slipping
        anywhere = Hint(0.0, 0.0, standing[-1], np.inf, 0.0)
        with suppress(NotObservable):
            standing = _best_pose(ranges, still, prior, variance, noise, anywhere)[0]
        spinning, driving = (
            RANGE_LOSS.cost(r**2 / variance).sum() / 2
            for pose, motion in ((standing, still), (state, back))
            for r, _ in [linearize_ranges(prior.motion, pose, motion, prior.mean, ranges)]
        )
        far = slipping is not None and norm((state - slipping)[:2]) > 10 * noise.total
        if far or spinning < driving + (-MARGIN if slipping is None else MARGIN):
            raise NotObservable("the wheels are slipping")
    return replace(_belief(state, covariance, prior, noise), blocked=blocked)


def _best_pose(
    ranges: Ranges, back: Increment, prior: Prior, variance: Array, noise: Noise, hint: Hint | None
) -> tuple[Array, Array, tuple[int, ...]]:
    """The state, its covariance, and the beacons that are blocked."""

    def model(states: Array) -> tuple[Array, Array]:
        residuals, jacobian = linearize_ranges(prior.motion, states, back, prior.mean, ranges)
        by_state = np.array(np.broadcast_arrays(*jacobian.state))
        by_state[-1] *= not hint  # whose heading is held
        return residuals, by_state

    headings = (
        np.array([hint.yaw]) if hint else np.linspace(-np.pi, np.pi, HEADINGS, endpoint=False)
    )

    def optima(trust: Array, widths: tuple[float, ...]) -> tuple[Array, Array, Array]:
        """States (n, S), whitened residuals (S, R) and covariances, seeded by trusted ranges."""
        seeds, together = _seeds(ranges, back, prior, variance / trust, headings), Runs(0 * trust)
        states, residuals, covariances = descend(model, seeds, together, variance, widths, np.inf)
        return states[..., 0], residuals, covariances[..., 0]

    states, residuals, covariances = optima(np.ones(len(ranges)), WIDTHS)
    costs, blocked = _costs(residuals, ranges)
    if (suspects := blocked[np.argmin(costs)]).sum() >= 2:  # they may be the clear ones
        more = optima(np.where(suspects[ranges.beacon], 1, 1e-4), WIDTHS[1:])
        states, residuals = np.hstack([states, more[0]]), np.vstack([residuals, more[1]])
        covariances, (costs, blocked) = np.dstack([covariances, more[2]]), _costs(residuals, ranges)
    # Beacons in line give a mirrored pose the same ranges, and errors in the map may favour it.
    dispersion = 3 if is_flat(prior.mean[BEACONS][:2, ranges.beacon]) else 1
    log_evidences = -costs / 2 / dispersion
    if hint:
        unknown_arm = prior.is_dormant(LEVER_ARM) and not prior.calibrated
        reach = math.hypot(hint.deviation, 2 * noise.total, unknown_arm * USUAL_ARM)
        off = np.hypot(states[0] - hint.x, states[1] - hint.y) / reach
        log_evidences -= np.minimum(off**2 / 2, 2 * MARGIN)
    best, rivals = rank(log_evidences)
    covariance = 2 * covariances[..., best]  # the odometry's errors are not independent
    covariance /= noise.share(ranges).mean()
    *apart, turned = states[:, rivals] - states[:, best, None]
    distinct = (dot(apart[:2], apart) > 9 * covariance[:2, :2].trace()) | (abs(wrap(turned)) > 0.5)
    inliers = abs(residuals[best]) < OUTLIER
    # A blocked beacon says nothing against a pose that enough others check.
    clear = ~blocked[best, ranges.beacon]
    checked = len(np.unique(ranges.beacon[clear])) >= prior.dimension + 3 and clear.mean() > 0.5
    counted = clear | (not checked)
    far = counted & (back.distance >= back.distance[counted].max() / 2)  # these show the heading
    fits = inliers.sum() >= max(FEWEST_INLIERS, 0.65 * counted.sum()) and inliers[far].mean() > 0.5
    if hint and fits and off[best] > OUTLIER:
        raise NotObservable(f"{ELSEWHERE}, by {off[best] * reach:.1f} m; {DRIVE}")
    if hint:
        covariance[-1, -1] = min(hint.yaw_deviation, HEADING_DEVIATION) ** 2
    if distinct.any() or not fits or covariance[-1, -1] > HEADING_DEVIATION**2:
        raise NotObservable(SEARCHING)
    return states[:, best].copy(), covariance, tuple(np.flatnonzero(blocked[best]).tolist())


def _costs(residuals: Array, ranges: Ranges) -> tuple[Array, Array]:
    """Of some poses' whitened residuals (S, R), and which beacons (S, N) each takes for blocked.

    A blocked beacon's ranges share one excess length, which costs more than a rival's margin.
    """
    own = np.equal.outer(ranges.beacon, np.arange(ranges.beacon.max() + 1)).astype(float)
    excess = -residuals @ own / own.sum(axis=0).clip(1)
    clear = skewed(residuals, ranges.plausible).cost(residuals**2) @ own
    behind = RANGE_LOSS.cost((residuals + excess[:, ranges.beacon]) ** 2) @ own + 2 * MARGIN + 2
    blocked = (excess > OUTLIER) & (behind < clear)
    return np.where(blocked, behind, clear).sum(axis=1), blocked


def _belief(state: Array, covariance: Array, prior: Prior, noise: Noise) -> Belief:
    """With room for a robot that is not calibrated as the prior has it."""
    loose = prior.freeing(RANGE_DELAY, 0.1).freeing(COMMON_OFFSET, noise.total)
    if not prior.calibrated:
        loose = loose.freeing(LEVER_ARM, USUAL_ARM)
    size, variances = len(state), np.nan_to_num(loose.variance.values, posinf=0)
    joint = np.diag(np.append(np.zeros(size), variances))
    joint[:size, :size] = covariance
    # It is the tags that were found, so an error in their lever arms is one in the position too.
    layout, effect = prior.mean.layout, np.eye(len(joint))
    arms = size + np.array(layout.columns(LEVER_ARM, tag=np.arange(len(layout.tags))))
    turn = rotated(np.eye(size - 1), float(state[-1]))
    effect[: size - 1, arms] = -turn[..., None] / len(layout.tags)
    centre = prior.mean[BEACONS][:, prior.known].mean(axis=1)
    joint = effect @ joint @ effect.T
    return Belief(
        state,
        prior.mean.copy(),
        joint,
        noise,
        prior,
        prior.known,
        centre,
        calibrated=prior.calibrated,
    )


def _seeds(ranges: Ranges, back: Increment, prior: Prior, variance: Array, yaw: Array) -> Array:
    """(n, 2 H, 1): for each of H headings, the position and its mirror image.

    Given the heading, moving each beacon against the tag's own motion leaves a multilateration.
    """
    parameters = prior.mean
    origin = [0.0] * parameters.layout.dimension
    tags = tag_positions(prior.motion, [*origin, yaw[:, None]], back, parameters, ranges)
    anchors = parameters[BEACONS][:, None, ranges.beacon] - tags
    loose = variance + dot(tags, tags) * (np.pi / HEADINGS) ** 2 / 3
    lengths = np.tile(distances(parameters, ranges), len(yaw))
    runs = Runs(np.repeat(np.arange(len(yaw)), len(ranges)))
    found = multilaterate(runs, anchors.reshape(len(origin), -1), lengths, loose.ravel())
    return np.vstack([np.hstack([found.best, found.mirrored]), np.tile(yaw, 2)])[..., None]
