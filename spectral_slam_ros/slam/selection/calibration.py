"""Physical detail that is modelled only where the data asks for it.

A tag off the robot's centre, beacons above the tag and an offset for each beacon's ranges all
cost accuracy if they are estimated when absent. Each is freed only if it raises the marginal
likelihood by a clear margin, which the linearized problem tells without another solve.
"""

from dataclasses import replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.slam.batch.gauss_newton import Fit, Linearization
from spectral_slam_ros.slam.models.parameters import TAG_X, TAG_Y, Prior

CLEAR_MARGIN = 12.0  # twice the log of the Bayes factor
WIDTHS = (1.5, 5.0)  # prior deviations to try, in range deviations


def richer_prior(fit: Fit) -> Prior | None:
    """The fit's prior with the details freed that the data shows; None if it shows none."""
    estimate, choices = fit.estimate, _closed_details(fit)
    if not choices:
        return None
    everything = estimate.prior
    for columns, unit in choices.values():
        everything = _freed(everything, columns, unit)
    wide = Linearization(replace(estimate, prior=everything), fit.noise)

    # Real range errors are correlated, so a long log makes any small pattern look certain.
    margin = CLEAR_MARGIN + 0.005 * len(estimate.graph.readings)
    margin += 2 * estimate.misfits_in_a_row(fit.noise)
    prior = estimate.prior
    score = _evidence(wide, estimate.prior)
    while choices:
        priors = [
            (name, _freed(prior, columns, unit * width))
            for name, (columns, unit) in choices.items()
            for width in WIDTHS
        ]
        scores = [_evidence(wide, candidate) for _, candidate in priors]
        if max(scores) < score + margin:
            break
        name, candidate = priors[int(np.argmax(scores))]
        del choices[name]
        if name != "tag" or _tag_shift(wide, candidate) > fit.noise.range:
            prior, score = candidate, max(scores)
    return None if prior is estimate.prior else prior


def _closed_details(fit: Fit) -> dict[str, tuple[Array, float]]:
    """Each detail that is neither given nor free yet: its columns and its natural size."""
    estimate, size = fit.estimate, fit.noise.range
    prior = estimate.prior
    parameters = estimate.parameters
    heard = np.flatnonzero(estimate.heard)
    unsaid = np.array([b for b in heard if parameters.ids[b] not in prior.heights], int)
    details = {
        "tag": (np.array([] if prior.tag_given else [TAG_X, TAG_Y], int), size),
        # A height h lengthens a range d by about h^2 / 2d.
        "heights": (parameters.first_height + unsaid, size * estimate.graph.typical_range),
        "offsets": (parameters.first_offset + heard, size),
    }
    return {name: d for name, d in details.items() if len(d[0]) and not estimate.free[d[0]].any()}


def _tag_shift(linear: Linearization, prior: Prior) -> float:
    """How far a prior would move the tag.

    Odometry that lags by a fraction of a step looks just like a tag a little off centre, so a
    shift within the range noise is not believed.
    """
    free, information, gradient = linear.reduced(prior)
    step = np.zeros(len(free))
    step[free] = linear.bounded_solve(free, information, gradient)
    return float(np.hypot(step[TAG_X], step[TAG_Y]))


def _freed(prior: Prior, columns: Array, deviation: float) -> Prior:
    prior = prior.copy()
    prior.variance.values[columns] = deviation**2
    return prior


def _evidence(linear: Linearization, prior: Prior) -> float:
    """Twice the log marginal likelihood, up to a constant."""
    free, information, gradient = linear.reduced(prior)
    step = linear.bounded_solve(free, information, gradient)
    variance = prior.variance.values[: len(free)][free]
    volume = np.linalg.slogdet(information)[1] + np.log(variance[np.isfinite(variance)]).sum()
    return float(step @ (2 * gradient - information @ step) - volume)
