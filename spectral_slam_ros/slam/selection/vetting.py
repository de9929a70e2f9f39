"""Which beacons a fit has settled, and why each of the others is held back."""

from statistics import mode

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.slam.batch.covariance import covariance
from spectral_slam_ros.slam.batch.gauss_newton import Fit
from spectral_slam_ros.slam.models.belief import Belief
from spectral_slam_ros.slam.models.noise import OUTLIER
from spectral_slam_ros.slam.selection.placement import FEWEST_RANGES, Fitter
from spectral_slam_ros.slam.selection.reflection import STRAIGHT, is_anchored

BEACON_GAP = 20.0  # chi-squared by which a beacon must beat its mirror image

FEW_RANGES = "it has too few ranges; drive nearer to it"
ONE_LINE = "heard along one line, so it could be on either side; make a turn within its reach"
VAGUE = "its position is too uncertain; drive further around it"
ERRATIC = "most of its ranges fit no position; check its line of sight"


def vetted_belief(fitter: Fitter, fit: Fit, moved: dict[int, float]) -> Belief:
    """A fit with its covariance, and with the beacons that it does not settle held back."""
    estimate, prior, ids = fit.estimate, fit.estimate.prior, fit.estimate.parameters.ids
    belief = Belief(
        xy=complex(estimate.keys.xy[-1]),
        yaw=float(estimate.keys.yaw[-1]),
        parameters=estimate.parameters,
        covariance=covariance(fit.linear),
        noise=fit.noise,
        placed=estimate.heard | prior.known,
        heights=prior.heights,
        tag_height=prior.tag_height,
        moved={ids[b]: time for b, time in moved.items()},
    )
    doubts = _doubts(fitter, fit, np.array([belief.beacon(b).deviation for b in range(len(ids))]))
    if len(ids) - len(doubts) < 2 and not is_anchored(fit):
        reasons = list(doubts.values())
        most = f"it takes two settled beacons, and a typical one is held back: {mode(reasons)}"
        raise NotObservable(STRAIGHT if ONE_LINE in reasons else most)
    belief.held_back = {ids[b]: reason for b, reason in doubts.items() if not prior.known[b]}
    return belief


def _doubts(fitter: Fitter, fit: Fit, deviations: Array) -> dict[int, str]:
    """The beacons to hold back, each with the reason and what to do about it."""
    estimate = fit.estimate
    noise = fit.noise
    trial = fitter.review(fit)
    found, runs, present = trial.found, trial.runs, estimate.parameters.xy[trial.beacons]
    best_is_further = abs(found.best - present) > abs(found.rival - present)
    rival = np.where(best_is_further, found.best, found.rival)
    # Small differences add up to a large gap if the path is slightly off; only clear ones count.
    own, other = trial.distances(present), trial.distances(rival)
    telling = runs.sum(1.0 * ((own - other) ** 2 > OUTLIER**2 * trial.variance))
    alone = abs(rival - present) < 3 * np.maximum(deviations[trial.beacons], noise.range)
    decided = alone | ((telling >= 5) & (trial.cost(rival) - trial.cost(present) > BEACON_GAP))
    fitting = runs.sum(1.0 * ((own - trial.ranges) ** 2 < OUTLIER**2 * trial.variance))
    sharp = deviations[trial.beacons] < np.maximum(2 * noise.range, 0.02 * runs.mean(trial.ranges))

    reasons = dict.fromkeys(range(len(estimate.heard)), FEW_RANGES)
    faults = [  # the first that applies is the one to report
        (runs.sizes < FEWEST_RANGES, FEW_RANGES),
        (~estimate.heard[trial.beacons], VAGUE),
        (fitting < np.maximum(FEWEST_RANGES, 0.3 * runs.sizes), ERRATIC),
        (~decided, ONE_LINE),
        (~sharp, VAGUE),
    ]
    failed = np.select([found for found, _ in faults], [why for _, why in faults], "")
    reasons.update(zip(trial.beacons.tolist(), failed.tolist(), strict=True))
    return {b: reason for b, reason in reasons.items() if reason}
