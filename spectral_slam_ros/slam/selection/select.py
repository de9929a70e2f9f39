"""Model selection: weigh proposals against a fit until none beats it.

Proposals may come from any heuristic. What decides is the Laplace evidence, with the Occam factor
of the parameters, discounted for correlated errors. A distinct rival within the margin is an
ambiguity.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spectral_slam_ros.arrays import Array, Numbers
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.transform import Transform, align, best_alignment
from spectral_slam_ros.geometry.vectors import norm
from spectral_slam_ros.memo import forget, memoized
from spectral_slam_ros.slam.batch.dispersion import dispersion
from spectral_slam_ros.slam.batch.gauss_newton import Fit
from spectral_slam_ros.slam.batch.linearization import Linearization
from spectral_slam_ros.slam.models.evidence import MARGIN
from spectral_slam_ros.slam.models.losses import OUTLIER
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.range import BEACONS

MOST_ADOPTIONS = 30
# These doubts widen a covariance, and hold nothing back.
EITHER_SIDE = "the beacons lie too near one plane to show how the tag moves across it"
ABOVE_OR_BELOW = "heard from one level, so it could be above it or below"
SOFT_MODE = "other maps fit equally well"
WIDENING = EITHER_SIDE, ABOVE_OR_BELOW, SOFT_MODE


@dataclass(frozen=True)
class Proposal:
    """A rival explanation. Where bounds on its log Bayes factor settle it, it is never fitted."""

    fit: Callable[[], Fit]
    at_least: float = -np.inf
    at_most: float = np.inf
    doubt: str = ""  # what to tell the user of a tie; without it, the incumbent simply stands
    beacon: int | None = None  # the one that it is about, if not the whole map


@dataclass(frozen=True)
class Ambiguity:
    doubt: str
    beacon: int | None
    by_prior: bool = False  # whether a prior or an earlier solve decides what the data cannot
    apart: Numbers = 0.0  # metres between the two fits: at each beacon, then along the path

    @property
    def refuses(self) -> bool:
        return self.beacon is None and not self.by_prior and self.doubt not in WIDENING


Proposer = Callable[[Fit], Iterable[Proposal]]


def select(fit: Fit, proposers: Sequence[Proposer]) -> tuple[Fit, list[Ambiguity]]:
    """The fit that no proposal beats, and what it leaves open."""
    for _ in range(MOST_ADOPTIONS):
        ambiguities: list[Ambiguity] = []
        for proposer in proposers:
            winner, ties = _contest(fit, proposer)
            ambiguities += ties
            if winner:
                forget(fit)  # or the first fit would keep all of its successors in memory
                fit = winner
                break
            if any(tie.refuses for tie in ties):
                return fit, ambiguities
        else:
            break
    return fit, ambiguities


def log_bayes_factor(rival: Fit, incumbent: Fit) -> float:
    """Averaged over both fits' noise levels, as a wrong fit inflates its own to suit itself."""
    priors = rival.estimate.prior, incumbent.estimate.prior
    alike = priors[0].vehicle.has_odometry and priors[0].dimension == priors[1].dimension
    log_evidence = Fit.log_evidence if alike else _whole_log_evidence
    noises = rival.noise, incumbent.noise
    gain = sum(log_evidence(rival, noise) - log_evidence(incumbent, noise) for noise in noises) / 2
    return gain / fit_dispersion(rival if gain > 0 else incumbent)


def _whole_log_evidence(fit: Fit, ranging: Noise) -> float:
    """At a given range noise, with the states' Occam factor: these fits share no motion noise."""
    noise = replace(fit.noise, range=ranging.range, multipath=ranging.multipath)
    linear = fit.linear if ranging is fit.noise else Linearization(fit.estimate, noise)
    return Fit(fit.estimate, noise, linear).log_evidence(noise) + linear.log_occam_of_states


@memoized
def fit_dispersion(fit: Fit) -> float:
    return dispersion(fit.estimate, fit.noise, fit.estimate.ranges.residual)


def differences(one: Fit, other: Fit) -> tuple[float, Array]:
    """How far two fits' paths typically lie apart, and each beacon, in range deviations."""
    path, other_path = one.estimate.keyframes.positions, other.estimate.keyframes.positions
    anchored = one.estimate.anchors.shape[1] >= 2
    onto = Transform.identity(len(path)) if anchored else align(path, other_path)
    if not one.estimate.prior.vehicle.has_odometry:  # neither the mirror nor the tilt counts
        onto = best_alignment(path, other_path, upright=False)
    beacons = norm(onto(one.estimate.parameters[BEACONS]) - other.estimate.parameters[BEACONS])
    beacons *= one.estimate.problem.heard & other.estimate.problem.heard
    unit = max(one.noise.total, other.noise.total)
    return float(np.median(norm(onto(path) - other_path))) / unit, beacons / unit


def left_open(
    doubt: str, beacon: int | None, rival: Fit, incumbent: Fit, gain: float
) -> list[Ambiguity]:
    """What a rival that has not won leaves in doubt: nothing, if it has lost or is the same fit."""
    from_prior = (incumbent.estimate.prior_cost - rival.estimate.prior_cost) / 2
    if max(gain, gain - from_prior) < -MARGIN:
        return []
    (path, beacons), by_prior = differences(rival, incumbent), gain < -MARGIN
    if doubt in WIDENING:
        return [Ambiguity(doubt, beacon)]
    if beacon is None and not incumbent.estimate.prior.vehicle.has_odometry:
        # A bare tag's map has soft modes, and two fits may just have stopped apart along one.
        unit = max(rival.noise.total, incumbent.noise.total)
        return [Ambiguity(SOFT_MODE, None, apart=np.append(beacons, path) * unit)]
    if path > OUTLIER and beacon is None:
        return [Ambiguity(doubt, None, by_prior)]
    apart = np.flatnonzero(beacons > 2 * OUTLIER).tolist()
    return [Ambiguity(doubt, each, by_prior) for each in apart if beacon in (None, each)]


@memoized
def _contest(fit: Fit, proposer: Proposer) -> tuple[Fit | None, list[Ambiguity]]:
    """The first of a proposer's rivals that wins, or else the ties."""
    ties: list[Ambiguity] = []
    for proposal in proposer(fit):
        if proposal.at_most < -MARGIN or (proposal.at_most <= MARGIN and not proposal.doubt):
            continue
        if proposal.at_least >= -MARGIN and proposal.at_most <= MARGIN:
            ties.append(Ambiguity(proposal.doubt, proposal.beacon))
            continue
        try:
            rival = proposal.fit()
        except (NotObservable, np.linalg.LinAlgError):
            continue
        if (gain := log_bayes_factor(rival, fit)) > MARGIN:
            return rival, []
        if proposal.doubt:
            ties += left_open(proposal.doubt, proposal.beacon, rival, fit, gain)
    return None, ties
