"""Proposals to estimate a calibration term that has been fixed so far.

A lever arm, heights or offsets cost accuracy if they are estimated when absent. One linearization
with all of them free gives the evidence for each, without another solve.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.vectors import norm
from spectral_slam_ros.slam.batch.dispersion import dispersion
from spectral_slam_ros.slam.batch.gauss_newton import Fit, optimize
from spectral_slam_ros.slam.batch.linearization import Linearization
from spectral_slam_ros.slam.models.evidence import MARGIN
from spectral_slam_ros.slam.models.parameters import Parameters, Term
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import RANGE_DELAY
from spectral_slam_ros.slam.selection.select import Proposal

WIDTHS = (1.5, 5.0)  # prior deviations to try, in those that change a range by its noise


def freed_terms(fit: Fit) -> Iterator[Proposal]:
    """The terms that forward selection picks, as one proposal."""
    estimate, candidates = fit.estimate, _fixed_terms(fit)
    everything = prior = estimate.prior
    for term, (where, unit) in candidates.items():
        everything = everything.with_variance(term, unit**2, where)
    if not candidates:
        return
    wide = Linearization(estimate.under(everything), fit.noise)
    discount = _dispersion_under(wide, everything)

    base = reached = wide.marginal_under(prior).log_evidence
    slight_delay = 0.0
    while candidates:
        trials = [
            (term, prior.with_variance(term, (unit * width) ** 2, where))
            for term, (where, unit) in candidates.items()
            for width in WIDTHS
        ]
        evidences = [wide.marginal_under(trial).log_evidence for _, trial in trials]
        if max(evidences) - reached < MARGIN * discount:
            break
        (term, prior), reached = trials[int(np.argmax(evidences))], max(evidences)
        del candidates[term]
        if term is RANGE_DELAY and _is_slight(wide, prior):
            slight_delay = reached - base
    if slight_delay:
        prior, reached = prior.with_variance(RANGE_DELAY, 0), reached - slight_delay
    refit = partial(optimize, replace(estimate, prior=prior), fit.noise)
    yield Proposal(refit, at_most=(reached - base) / discount)


def _is_slight(linear: Linearization, prior: Prior) -> bool:
    """Whether the delay moves the robot by less than the range noise.

    Odometry that is stamped a step early looks the same as a late range, so a slight delay may be
    either's. It still has to compete with the lever arm, which would otherwise pass for it.
    """
    estimate, step = (
        linear.estimate,
        linear.all_parameters(linear.marginal_under(prior).border_step),
    )
    delay = Parameters(estimate.parameters.layout, step).scalar(RANGE_DELAY)
    speeds = norm(estimate.problem.attachments[1].velocity)
    return bool(abs(delay) * np.sqrt(np.mean(speeds**2)) < linear.noise.range)


def _fixed_terms(fit: Fit) -> dict[Term, tuple[Array, float]]:
    """The optional terms that are still fixed: which of their entries, and their natural unit."""
    estimate, prior = fit.estimate, fit.estimate.prior
    # A motion term's unit is set by the increments; any other's by the ranges.
    fixed = {}
    turn, variances = estimate.motion[-1], estimate.motion_variances(fit.noise).sum(axis=0)
    for rows, deviation in ((estimate.ranges, fit.noise.range), (turn, np.sqrt(variances[:, -1]))):
        for term, derivatives in rows.jacobian.parameters:
            where = prior.optional[term] & (prior.variance[term] == 0)
            where &= estimate.problem.heard if term.per_beacon else True
            if where.any():
                sensitivity = np.mean(sum(abs(part) for part in derivatives) / deviation)
                fixed[term] = where, 1 / max(float(sensitivity), 1e-12)
    return fixed


def _dispersion_under(linear: Linearization, prior: Prior) -> float:
    """What is left once the freed terms have taken their share of the residuals."""
    border, estimate = linear.marginal_under(prior).border_step, linear.estimate
    after = estimate.stepped(linear.system.band_step(border), linear.all_parameters(border))
    return dispersion(after, linear.noise, after.ranges.residual)
