"""A nonlinear autoregression with inputs (NARX): the state is the last few steps themselves.

Such a filter cannot lose track, and it holds linear dynamics exactly. That suits clean
measurements. With noisy ones, a state that averages over more steps does better.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations_with_replacement
from operator import itemgetter
from typing import ClassVar

import numpy as np

from spectral_slam_ros.arrays import Array, in_batches
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.progress import Progress
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.feature_maps import Fourier, Projection, sample, window
from spectral_slam_ros.psr.preprocessing import Preprocessor
from spectral_slam_ros.psr.settings import LearnSettings
from spectral_slam_ros.psr.validation import loss_of, rollout_errors
from spectral_slam_ros.psr.vector_model import VectorModel
from spectral_slam_ros.psr.warm_up import WarmUp

LENGTHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
MAX_STATE, MAX_STEPS = 200, 40_000
STEPS_PER_WEIGHT = 8
LINEAR_RIDGES, NONLINEAR_RIDGES = (1e-12, 1e-6, 1e-3), (1e-9, 1e-5, 1e-2)
VARIABLES, FEATURES = 10, 300  # of the nonlinear terms, and random Fourier features of them
EXTRAPOLATION = 1.5  # the nonlinear terms level off at this multiple of the largest variable seen
FOLDS = 4
TIE = 8.0  # losses that differ by less than this, over the root of the steps, are as good


@dataclass(frozen=True)
class NonlinearTerms:
    """Of the principal components of the action and the latest steps: monomials or sinusoids."""

    variables: Projection
    limits: Array
    degree: int
    fourier: Fourier | None = None

    def __call__(self, inputs: Array) -> Array:
        values = self.variables(inputs[:, : len(self.variables.mean)])
        values = np.clip(values, -self.limits, self.limits)
        if self.fourier:
            return self.fourier(values)
        padded = np.column_stack([values, np.ones(len(values))])
        factors = _monomials(values.shape[1], self.degree)
        terms = padded[:, factors[0]]
        for factor in factors[1:]:
            terms *= padded[:, factor]
        return terms


@cache
def _monomials(count: int, degree: int) -> Array:
    """(degree, terms): the factors of each nonlinear monomial. Factor `count` is the constant."""
    terms = combinations_with_replacement(range(count + 1), degree)
    return np.array([factors for factors in terms if factors[1] < count]).T


@dataclass(frozen=True)
class NarxModel(VectorModel):
    """The state is (observation, control) of each of `length` steps, the latest first."""

    kind: ClassVar[str] = "narx"

    length: int
    terms: NonlinearTerms | None
    weights: Array  # from `regressors` to the observation

    def regressors(self, states: Array, controls: Array) -> Array:
        inputs = np.hstack([controls, states])
        nonlinear = [self.terms(inputs)] if self.terms else []
        return np.hstack([np.ones((len(inputs), 1)), inputs, *nonlinear])

    def mean_state(self) -> Array:
        step = len(self.preprocessor.decoder) + len(self.preprocessor.action_scale.mean)
        return np.zeros(self.length * step)

    def filtered(self, states: Array, controls: Array, codes: Array) -> Array:
        return np.hstack([codes, controls, states])[:, : states.shape[1]]

    def drifted(self, states: Array, controls: Array) -> Array:
        return self.filtered(states, controls, self.mean(states, controls))

    def mean(self, states: Array, controls: Array) -> Array:
        return self.regressors(states, controls) @ self.weights

    def summary(self) -> str:
        terms = self.terms
        form = "linear" if not terms else "Fourier" if terms.fourier else f"degree {terms.degree}"
        return f"a model of kind narx, over {self.length} steps ({form})"


def fit(experience: Experience, settings: LearnSettings, progress: Progress) -> NarxModel:
    """Cross-validation chooses the length, then the nonlinear terms, then the length again."""
    preprocessor = Preprocessor.fit(experience, settings)
    search = _Search(experience[-MAX_STEPS:], preprocessor, settings)
    progress("choosing the length")
    linear = [search.trial(length, None) for length in search.lengths]
    progress("choosing the nonlinear terms")
    length = min(linear, key=itemgetter(0))[1].length
    trials = [search.trial(max(length, lags), terms) for lags, terms in search.nonlinear_terms()]
    if trials:
        trials = [min(trials, key=itemgetter(0))]
        terms, length = trials[0][1].terms, trials[0][1].length
        others = [n for n in search.lengths[1::2] if n != length and search.fits(n, terms)]
        trials += [search.trial(n, terms) for n in others]
    best, winner = min(linear + trials, key=itemgetter(0))
    tied = best + TIE / np.sqrt(min(len(experience), MAX_STEPS))
    rivals = [model for loss, model in (trials if winner.terms else linear) if loss <= tied]
    return search.with_warm_up(_averaged(rivals))


def _averaged(models: list[NarxModel]) -> NarxModel:
    """The mean of models that differ in length alone. It is surer than a choice among them."""
    longest = max(models, key=lambda model: model.length)
    size, total = len(longest.weights), np.zeros(longest.weights.shape)
    for model in models:
        linear = 1 + len(model.preprocessor.action_scale.mean) + len(model.mean_state())
        total[:linear] += model.weights[:linear]
        total[size - len(model.weights) + linear :] += model.weights[linear:]
    return replace(longest, weights=total / len(models))


class _Search:
    """Blocked cross-validation. Every trial is scored from the same steps."""

    def __init__(
        self, experience: Experience, preprocessor: Preprocessor, settings: LearnSettings
    ) -> None:
        self._experience, self._preprocessor = experience, preprocessor
        self._rng = np.random.default_rng(settings.seed)
        self._obs = preprocessor.observations(experience.observations).astype(float)
        self._controls = preprocessor.actions(experience.actions)
        self._width = self._obs.shape[1] + self._controls.shape[1]
        affordable = min(len(experience) // STEPS_PER_WEIGHT, MAX_STATE) // self._width
        longest = max(min(affordable, np.quantile(experience.timestep, 0.25)), 1)
        self.lengths = (
            [settings.window] if settings.window else [n for n in LENGTHS if n <= longest]
        )
        self._steps = np.flatnonzero(experience.timestep >= self.lengths[-1])
        if len(self._steps) < 2 * FOLDS:
            raise InputError("there are too few steps, or the episodes are too short")

    def nonlinear_terms(self) -> list[tuple[int, NonlinearTerms]]:
        """The candidates that the data can afford, each with the steps that it looks back."""
        found = []
        for lags in [n for n in (2, 3) if n <= self.lengths[-1]] or [1]:
            inputs = np.hstack([self._controls[self._steps], self._states(lags)[self._steps - 1]])
            subset = sample(inputs, 5000, self._rng)
            _, values, axes = np.linalg.svd(subset - subset.mean(axis=0), full_matrices=False)
            # Half-way to whitening: differences of steps must count, but their noise not as much.
            scales = np.sqrt((values + 1e-6 * values[0]) * values[0] / len(subset)) + 1e-20
            variables = Projection(subset.mean(axis=0), (axes.T / scales)[:, :VARIABLES])
            limits = EXTRAPOLATION * abs(variables(inputs)).max(axis=0)
            count = min(FEATURES, len(inputs) // (2 * STEPS_PER_WEIGHT) + 1)
            fourier = Fourier.fit(variables(subset), count, self._rng)
            forms = ((2, None), (3, None), (0, fourier))
            found += [(lags, NonlinearTerms(variables, limits, *form)) for form in forms]
        return [(lags, terms) for lags, terms in found if self.fits(lags, terms)]

    def fits(self, length: int, terms: NonlinearTerms | None) -> bool:
        size = self._controls.shape[1] + length * self._width
        if not terms or size < len(terms.variables.mean):
            return not terms
        return STEPS_PER_WEIGHT * (size + terms(np.zeros((1, size))).size) <= len(self._steps)

    def trial(self, length: int, terms: NonlinearTerms | None) -> tuple[float, NarxModel]:
        """The best ridge's loss, and its model from all the steps."""
        model = NarxModel(self._preprocessor, length, terms, np.zeros(0))
        states, folds = self._states(length), np.array_split(self._steps, FOLDS)
        grams, crosses = [], []
        for fold in folds:
            rows = in_batches(lambda t: model.regressors(states[t - 1], self._controls[t]), fold)
            grams.append(rows.T @ rows)
            crosses.append(rows.T @ self._obs[fold])
        gram, cross, linear = (
            np.sum(grams, 0),
            np.sum(crosses, 0),
            1 + self._controls.shape[1] + states.shape[1],
        )

        def solved(ridge: float, gram: Array, cross: Array) -> NarxModel:
            ridges = np.full(len(gram), ridge * gram.diagonal()[linear:].mean() if terms else 0.0)
            ridges[:linear] = gram[0, 0] * (LINEAR_RIDGES[0] if terms else ridge)
            return replace(model, weights=np.linalg.solve(gram + np.diag(ridges + 1e-20), cross))

        def loss(ridge: float) -> float:
            errors = []
            for fold, own_gram, own_cross in zip(folds, grams, crosses, strict=True):
                steps = fold[:: len(fold) // 600 + 1]
                trained = solved(ridge, gram - own_gram, cross - own_cross)
                errors.append(rollout_errors(trained, states[steps - 1], self._experience, steps))
            # Rollouts overlap, so their errors are noisy: a larger model has to win clearly.
            return loss_of(np.mean(errors, axis=0)) + 2 * len(gram) / len(self._steps)

        best, ridge = min((loss(r), r) for r in (NONLINEAR_RIDGES if terms else LINEAR_RIDGES))
        return best, solved(ridge, gram, cross)

    def with_warm_up(self, model: NarxModel) -> NarxModel:
        states, length = self._states(model.length), model.length
        warm_up = WarmUp.fit(states, self._obs, self._controls, self._experience, length)
        return replace(model, warm_up=warm_up)

    def _states(self, length: int) -> Array:
        """After each step."""
        steps = np.hstack([self._obs, self._controls])
        return window(steps, self._experience, range(0, -length, -1))
