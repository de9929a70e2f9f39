"""Proposals to estimate a calibration term that has been fixed so far.

A lever arm, heights or offsets cost accuracy if they are estimated when absent. One linearization
with all of them free gives the evidence for each, without another solve.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.memo import memoized
from spectral_slam_ros.slam.batch.dispersion import dispersion
from spectral_slam_ros.slam.batch.estimate import Estimate
from spectral_slam_ros.slam.batch.gauss_newton import Fit, optimize
from spectral_slam_ros.slam.batch.linearization import Linearization
from spectral_slam_ros.slam.models.evidence import MARGIN
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.odometry import HEADING_LAG
from spectral_slam_ros.slam.models.parameters import Term
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import CLOCK_DRIFT, LEVER_ARM, OFFSETS, RANGE_DELAY
from spectral_slam_ros.slam.selection.select import Proposal

WIDTHS = np.array([1, 1 / 4, 1 / 16])  # prior deviations to try, as shares of a term's largest
PRIOR_ODDS = 1 / 3  # that a robot has any one of them
LONGEST_PERIOD = 0.15  # seconds; slower odometry is thinned from a faster integration


class Candidates:
    """The optional terms that a fit has left fixed, and the evidence for freeing them."""

    def __init__(self, fit: Fit) -> None:
        estimate = fit.estimate
        self.prior = everything = estimate.prior
        terms = list(filter(self.prior.is_dormant, estimate.parameters.layout.terms))
        for term in terms:
            everything = everything.freeing(term, term.largest)
        self.linear = linear = Linearization(estimate.under(everything), fit.noise)
        # The correlation that is left once every term has taken its share of the residuals.
        border = linear.marginal.border_step
        left = linear.range_residuals(linear.system.band_step(border), border)
        self._discount = dispersion(estimate, fit.noise, left) / linear.redundancy
        self.gains = self.gains_over(self.prior, terms)

    def gains_over(self, prior: Prior, terms: list[Term]) -> dict[Term, Array]:
        """The log Bayes factor of freeing each term, for each of the `WIDTHS`."""

        def log_evidence(prior: Prior) -> float:
            return self.linear.marginal_under(prior).log_evidence / self._discount

        def freed(term: Term) -> Array:
            return np.array([log_evidence(prior.freeing(term, w * term.largest)) for w in WIDTHS])

        base = log_evidence(prior)
        return {term: freed(term) - base for term in terms}

    def forward_selection(self, margin: float) -> list[Prior]:
        """The priors that freeing one best term after another leads through."""
        prior, gains, steps = self.prior, self.gains, []
        while gains:
            best = max(gains, key=lambda term: gains[term].max())
            if gains[best].max() <= margin:
                break
            prior = prior.freeing(best, best.largest * WIDTHS[np.argmax(gains[best])])
            steps.append(prior)
            gains = self.gains_over(prior, [term for term in gains if term != best])
        return steps

    def likely(self) -> Prior:
        """With the terms freed that are more likely present than not, for a filter to follow."""
        prior = [self.prior, *self.forward_selection(1.0)][-1]
        return prior.freeing(RANGE_DELAY, 0) if self.shared_delay(prior) else prior

    def shared_delay(self, prior: Prior) -> float:
        """The delay that a prior would newly find, if it may as well be the odometry's; else 0.

        A base that integrates each speed over the period after it runs one period early, which
        looks just like late ranges.
        """
        newly = self.prior.is_dormant(RANGE_DELAY) and not prior.is_dormant(RANGE_DELAY)
        if not newly or not prior.is_dormant(CLOCK_DRIFT):
            return 0.0
        linear, estimate = self.linear, self.linear.estimate
        step = linear.all_parameters(linear.marginal_under(prior).border_step)
        delay = (estimate.parameters.values + step)[estimate.parameters.layout[RANGE_DELAY].start]
        period = min(np.median(np.diff(estimate.problem.odometry.times)), LONGEST_PERIOD)
        return float(delay) if 0 < delay < 1.5 * period else 0.0

    def averaged(self) -> Prior:
        """Each term with its expected prior variance, so that what is undecided stays uncertain."""
        prior = self.prior
        for term, gains in self.gains.items():
            odds = np.exp(gains - max(gains.max(), 0)) * PRIOR_ODDS / len(gains)
            chances = odds / (odds.sum() + np.exp(-max(gains.max(), 0)))
            deviation = term.largest * np.sqrt(chances @ WIDTHS**2)
            if term == OFFSETS:  # part of a beacon's multipath is the same all over the site
                deviation = np.hypot(deviation, self.linear.noise.multipath)
            prior = prior.freeing(term, deviation + 1e-9 * term.largest)
        return prior


candidates_of = memoized(Candidates)


def freed_terms(fit: Fit) -> Iterator[Proposal]:
    """The terms that forward selection picks; failing that, all but the last, and so on."""
    candidates = candidates_of(fit)
    for prior in reversed(candidates.forward_selection(MARGIN)):
        lead = -fit.estimate.parameters.scalar(HEADING_LAG)
        if lead > 4 * HEADING_LAG.deviation and not prior.is_dormant(RANGE_DELAY):
            # At a steady speed, late ranges pass for a heading that leads by more than any could.
            prior = prior.fixing(HEADING_LAG, 0)
        elif delay := candidates.shared_delay(prior):  # split it between the two clocks
            prior = prior.fixing(RANGE_DELAY, prior.mean.scalar(RANGE_DELAY) or delay / 2)
        if candidates.prior.is_dormant(LEVER_ARM) and not prior.is_dormant(LEVER_ARM):
            prior = prior.fixing(HEADING_LAG, 0)  # a steady speed cannot tell the two apart
        if not prior.same_as(candidates.prior):
            parameters = prior.imposed_on(fit.estimate.parameters)
            start = replace(fit.estimate, parameters=parameters, prior=prior)
            yield Proposal(partial(_refit, start, fit.noise))


def _refit(start: Estimate, noise: Noise) -> Fit:
    """Rejects a term beyond three times its largest size, which has only absorbed multipath."""
    fit = optimize(start, noise)
    change = abs(fit.estimate.parameters.values - start.prior.mean.values)
    largest = start.parameters.layout.filled("largest").values
    if (change > 3 * largest)[
        start.prior.optional.values & np.isinf(start.parameters.layout.lowest)
    ].any():
        raise NotObservable("the calibration is implausible")
    return fit
