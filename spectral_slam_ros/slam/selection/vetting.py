"""From the chosen fit to a belief: its ambiguities hold beacons back, or refuse the map."""

from dataclasses import replace
from statistics import mode

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.vectors import norm, spread
from spectral_slam_ros.slam.batch.covariance import covariances
from spectral_slam_ros.slam.batch.gauss_newton import Fit
from spectral_slam_ros.slam.batch.problem import Problem
from spectral_slam_ros.slam.batch.start import FEWEST_RANGES, BeaconFixes
from spectral_slam_ros.slam.models.belief import Belief
from spectral_slam_ros.slam.models.losses import OUTLIER
from spectral_slam_ros.slam.models.range import BEACONS
from spectral_slam_ros.slam.selection.calibration import candidates_of
from spectral_slam_ros.slam.selection.placement import ONE_LINE, beacon_fixes
from spectral_slam_ros.slam.selection.reflection import STRAIGHT, is_anchored, is_straight
from spectral_slam_ros.slam.selection.select import ABOVE_OR_BELOW, EITHER_SIDE, WIDENING, Ambiguity
from spectral_slam_ros.slam.selection.side import shows_mirror, shows_side

FEW_RANGES = "it has too few ranges; drive nearer to it"
VAGUE = "its position is too uncertain; drive further around it"
ERRATIC = "most of its ranges fit no position; check its line of sight"


def vetted_belief(fit: Fit, ambiguities: list[Ambiguity], whole: Problem) -> Belief:
    """Raises `NotObservable` if the whole map is ambiguous, or too little of it is settled."""
    for ambiguity in ambiguities:
        if ambiguity.refuses:
            raise NotObservable(ambiguity.doubt)
    sides = [tie.beacon for tie in ambiguities if tie.doubt in (EITHER_SIDE, ABOVE_OR_BELOW)]
    rivals = [tie.apart for tie in ambiguities if np.ndim(tie.apart)]
    soft = np.max([np.zeros(len(whole.placed) + 1), *rivals], axis=0) ** 2 / 9
    ambiguities = [tie for tie in ambiguities if tie.doubt not in WIDENING]
    mirror_known = all(tie.beacon is not None for tie in ambiguities)
    ambiguities = [tie for tie in ambiguities if not tie.by_prior]
    estimate, prior, ids = fit.estimate, fit.estimate.prior, fit.estimate.parameters.ids
    side_known = not sides
    if not prior.vehicle.has_odometry:
        mirror_known = shows_mirror(estimate) and prior.mirror_known
        side_known &= prior.dimension == 2 or shows_side(estimate)
    candidates = candidates_of(fit)
    likely, averaged = covariances(candidates.linear, [candidates.likely(), candidates.averaged()])
    belief = Belief(
        state=estimate.states[:, -1].copy(),
        parameters=estimate.parameters.copy(),
        covariance=likely,
        noise=fit.noise,
        prior=prior,
        placed=estimate.problem.heard | prior.known,
        centre=estimate.keyframes.positions.mean(axis=1),
        mirror_known=mirror_known,
        side_known=side_known,
        moved={ids[beacon]: time for beacon, time in estimate.problem.moved.items()},
    )
    belief.consider(averaged, _nlos_deviations(fit, whole) ** 2 + soft[:-1])
    belief.pose_consider += np.diag([soft[-1], soft[-1], 0])
    if prior.dimension == 3:  # a beacon's mirror image is twice its height away
        open_ = np.flatnonzero(~prior.firm[2]) if None in sides else np.array(sides, int)
        heights = estimate.parameters[BEACONS][2, open_] - belief.centre[2]
        belief.beacon_consider[open_, 2, 2] += 2 * heights**2
    doubts = _doubts(fit, ambiguities, belief.beacon_deviations())
    if len(ids) - len(doubts) < 2 and not is_anchored(estimate):
        reasons = list(doubts.values())
        most = f"it takes two settled beacons, and a typical one is held back: {mode(reasons)}"
        raise NotObservable(STRAIGHT if ONE_LINE in reasons and is_straight(estimate) else most)
    belief.held_back = {ids[b]: reason for b, reason in doubts.items() if not prior.known[b]}
    if not prior.vehicle.has_odometry:  # it will leave the path that the map was fitted along
        drift = np.median(belief.beacon_deviations()[belief.placed]) ** 2 / 4
        belief.pose_consider += np.diag([drift, drift, 0])
    if prior.dimension == 3 or not prior.vehicle.has_odometry:
        belief.beacon_consider = belief.beacon_consider + _absorbed_multipath(fit)
    return belief


def _absorbed_multipath(fit: Fit) -> Array:
    """(N, d, d): what is smooth across the site of a beacon's multipath passes for a shift.

    It leaves no residual, so it is taken to be as large as the rest. It matters where a path is
    narrow as the beacon sees it, as in z, or is free to bend along with it.
    """
    estimate, fixes = fit.estimate, beacon_fixes(fit)
    sights = fixes.tags - fixes.runs.spread(estimate.parameters[BEACONS][:, fixes.runs.keys])
    sights /= norm(sights) + 1e-12
    information = fixes.runs.mean(sights[:, None] * sights).transpose(2, 0, 1)
    information += fit.noise.total / estimate.problem.typical_range * np.eye(len(sights))
    absorbed = np.zeros((len(estimate.parameters.ids), len(sights), len(sights)))
    bending = 1 if estimate.prior.vehicle.has_odometry else 2
    absorbed[fixes.runs.keys] = bending * fit.noise.multipath**2 * np.linalg.inv(information)
    return absorbed * ~estimate.prior.known[:, None, None]


def _nlos_deviations(fit: Fit, whole: Problem) -> Array:
    """The more of a beacon's ranges are blocked, the likelier that the rest are blocked too.

    `whole` is the problem before any ranges were set aside.
    """
    estimate, moved = fit.estimate, fit.estimate.problem.moved
    fixes = beacon_fixes(fit)
    if estimate.problem.set_aside:
        whole = whole.placing(estimate.problem.placed)
        fixes = BeaconFixes.along(replace(estimate, problem=whole), fit.noise)
    beacons = fixes.runs.keys
    residuals = abs(fixes.residuals(estimate.parameters[BEACONS][:, beacons]))
    outliers = residuals > OUTLIER
    excess = fixes.runs.mean(outliers * residuals * np.sqrt(fixes.variance))
    deviations = np.zeros(len(whole.placed))
    deviations[beacons] = excess * fixes.runs.mean(1.0 * outliers)
    deviations[[*moved]] = 0
    return deviations * ~estimate.prior.known


def _doubts(fit: Fit, ambiguities: list[Ambiguity], deviations: Array) -> dict[int, str]:
    """The beacons to hold back, each with the reason and what to do about it."""
    estimate, fixes = fit.estimate, beacon_fixes(fit)
    runs, beacons = fixes.runs, fixes.runs.keys
    residuals = fixes.residuals(estimate.parameters[BEACONS][:, beacons])
    inliers = runs.sum(1.0 * (abs(residuals) < OUTLIER))
    tolerable = max(2 * fit.noise.total, 0.1 * spread(estimate.keyframes.positions))
    sharp = deviations[beacons] < np.maximum(tolerable, 0.2 * runs.mean(fixes.distances))
    faults = [  # the first that applies is the one to report
        (runs.sizes < FEWEST_RANGES, FEW_RANGES),
        (~estimate.problem.heard[beacons], VAGUE),
        (inliers < np.maximum(FEWEST_RANGES, 0.3 * runs.sizes), ERRATIC),
        (np.isin(beacons, np.array([tie.beacon for tie in ambiguities])), ONE_LINE),
        (~sharp, VAGUE),
    ]
    reasons = dict.fromkeys(range(len(deviations)), FEW_RANGES)
    found = np.select([where for where, _ in faults], [why for _, why in faults], "")
    reasons.update(zip(beacons.tolist(), found.tolist(), strict=True))
    return {beacon: reason for beacon, reason in reasons.items() if reason}
