"""From the chosen fit to a belief: its ambiguities hold beacons back, or refuse the map."""

from statistics import mode

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.slam.batch.covariance import covariance
from spectral_slam_ros.slam.batch.gauss_newton import Fit
from spectral_slam_ros.slam.batch.start import FEWEST_RANGES
from spectral_slam_ros.slam.models.belief import Belief
from spectral_slam_ros.slam.models.losses import OUTLIER
from spectral_slam_ros.slam.models.range import BEACONS
from spectral_slam_ros.slam.selection.placement import ONE_LINE, beacon_fixes
from spectral_slam_ros.slam.selection.reflection import STRAIGHT, is_anchored
from spectral_slam_ros.slam.selection.select import Ambiguity

FEW_RANGES = "it has too few ranges; drive nearer to it"
VAGUE = "its position is too uncertain; drive further around it"
ERRATIC = "most of its ranges fit no position; check its line of sight"


def vetted_belief(fit: Fit, ambiguities: list[Ambiguity]) -> Belief:
    """Raises `NotObservable` if the whole map is ambiguous, or too little of it is settled."""
    for ambiguity in ambiguities:
        if ambiguity.beacon is None:
            raise NotObservable(ambiguity.doubt)
    estimate, prior, ids = fit.estimate, fit.estimate.prior, fit.estimate.parameters.ids
    belief = Belief(
        state=estimate.states[:, -1].copy(),
        parameters=estimate.parameters.copy(),
        covariance=covariance(fit.linear),
        noise=fit.noise,
        prior=prior,
        placed=estimate.problem.heard | prior.known,
        moved={ids[beacon]: time for beacon, time in estimate.problem.moved.items()},
    )
    deviations = np.sqrt(np.linalg.eigvalsh(belief.beacon_covariances())[:, -1].clip(0))
    doubts = _doubts(fit, ambiguities, deviations)
    if len(ids) - len(doubts) < 2 and not is_anchored(estimate):
        reasons = list(doubts.values())
        most = f"it takes two settled beacons, and a typical one is held back: {mode(reasons)}"
        raise NotObservable(STRAIGHT if ONE_LINE in reasons else most)
    belief.held_back = {ids[b]: reason for b, reason in doubts.items() if not prior.known[b]}
    return belief


def _doubts(fit: Fit, ambiguities: list[Ambiguity], deviations: Array) -> dict[int, str]:
    """The beacons to hold back, each with the reason and what to do about it."""
    estimate, fixes = fit.estimate, fit.derived(beacon_fixes)
    runs, beacons = fixes.runs, fixes.runs.keys
    inliers = runs.sum(1.0 * (fixes.errors(estimate.parameters[BEACONS][:, beacons]) < OUTLIER**2))
    sharp = deviations[beacons] < np.maximum(2 * fit.noise.range, 0.02 * runs.mean(fixes.distances))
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
