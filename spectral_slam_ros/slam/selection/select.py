"""Model selection: weigh proposals against a fit until none beats it.

Proposals may come from any heuristic. What decides is the Laplace evidence alone, discounted for
correlated errors. A distinct rival within the margin is an ambiguity.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.transform import Transform, align
from spectral_slam_ros.geometry.vectors import norm
from spectral_slam_ros.memo import memoized
from spectral_slam_ros.slam.batch.dispersion import dispersion
from spectral_slam_ros.slam.batch.gauss_newton import Fit
from spectral_slam_ros.slam.models.evidence import MARGIN
from spectral_slam_ros.slam.models.losses import OUTLIER
from spectral_slam_ros.slam.models.range import BEACONS

MOST_ADOPTIONS = 30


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
    by_prior: bool = False  # whether the prior decides what the data cannot


Proposer = Callable[[Fit], Iterable[Proposal]]


def select(fit: Fit, proposers: Sequence[Proposer]) -> tuple[Fit, list[Ambiguity]]:
    """The fit that no proposal beats, and what it leaves open."""
    for _ in range(MOST_ADOPTIONS):
        ambiguities: list[Ambiguity] = []
        for proposer in proposers:
            winner, ties = _contest(fit, proposer)
            ambiguities += ties
            if winner:
                fit = winner
                break
        else:
            break
    return fit, ambiguities


def log_bayes_factor(rival: Fit, incumbent: Fit) -> float:
    """Averaged over both fits' noise levels, as a wrong fit inflates its own to suit itself."""
    noises = rival.noise, incumbent.noise
    gain = sum(rival.log_evidence(noise) - incumbent.log_evidence(noise) for noise in noises) / 2
    return gain / fit_dispersion(rival if gain > 0 else incumbent)


@memoized
def fit_dispersion(fit: Fit) -> float:
    return dispersion(fit.estimate, fit.noise, fit.estimate.ranges.residual)


def differences(one: Fit, other: Fit) -> tuple[float, Array]:
    """How far two fits' paths typically lie apart, and each beacon, in range deviations."""
    path, other_path = one.estimate.keyframes.positions, other.estimate.keyframes.positions
    anchored = one.estimate.anchors.shape[1] >= 2
    onto = Transform.identity(len(path)) if anchored else align(path, other_path)
    beacons = norm(onto(one.estimate.parameters[BEACONS]) - other.estimate.parameters[BEACONS])
    beacons *= one.estimate.problem.heard & other.estimate.problem.heard
    unit = max(one.noise.total, other.noise.total)
    return float(np.median(norm(onto(path) - other_path))) / unit, beacons / unit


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
        from_prior = (fit.estimate.prior_cost - rival.estimate.prior_cost) / 2
        if max(gain, gain - from_prior) >= -MARGIN and proposal.doubt:
            ties += [
                replace(tie, by_prior=gain < -MARGIN) for tie in _left_open(proposal, rival, fit)
            ]
    return None, ties


def _left_open(proposal: Proposal, rival: Fit, incumbent: Fit) -> list[Ambiguity]:
    """What two tied fits disagree on. If they found one optimum, that is nothing."""
    path, beacons = differences(rival, incumbent)
    if path > OUTLIER and proposal.beacon is None:
        return [Ambiguity(proposal.doubt, None)]
    apart = np.flatnonzero(beacons > 2 * OUTLIER).tolist()
    return [Ambiguity(proposal.doubt, b) for b in apart if proposal.beacon in (None, b)]
