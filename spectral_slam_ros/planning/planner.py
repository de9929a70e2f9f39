"""Plan in a model: anytime, seeded, and safe to interrupt."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.planning.backup import AlphaVectors, Backup
from spectral_slam_ros.planning.point_based import PointBased
from spectral_slam_ros.planning.settings import PlanSettings
from spectral_slam_ros.planning.simulation import simulated_return
from spectral_slam_ros.planning.upper_bound import UpperBound, mdp_values
from spectral_slam_ros.progress import Progress, quiet
from spectral_slam_ros.psr.linear import LinearModel
from spectral_slam_ros.psr.model import Predictor
from spectral_slam_ros.psr.pomdp import Pomdp
from spectral_slam_ros.psr.settings import RobotSettings


@dataclass(frozen=True)
class Policy:
    model: Predictor
    vectors: AlphaVectors
    discount: float
    ending: str  # converged, stalled, time limit or interrupted; only the first closes the gap
    upper: float | None = None  # a bound on the optimum; none if the model has negative entries

    @property
    def linear(self) -> LinearModel:
        return replace(self.model.linear, discount=self.discount)

    def values(self, beliefs: Array) -> Array:
        low, high = self.model.linear.reward_range / (1 - self.discount)
        return np.clip((beliefs @ self.vectors.weights.T).max(axis=-1), low, high)

    def q_values(self, beliefs: Array) -> Array:
        """(n, A), by looking one step ahead."""
        if self.model.linear.fully_observed:
            return beliefs @ self.qmdp.T
        return self._backup.lookahead(beliefs)[0].T

    @cached_property
    def qmdp(self) -> Array:
        """(A, d): the action values if the state could be seen."""
        linear = self.model.linear
        values = self.vectors.weights.max(axis=0)
        return mdp_values(linear.rewards, linear.mdp, self.discount, values, 300)[1]

    @cached_property
    def _backup(self) -> Backup:
        return Backup(self.linear, self.vectors)

    def value(self) -> float:
        """At the start of an episode. For a POMDP, it is a lower bound on the optimum."""
        return float(self.values(self.model.linear.initial))

    @property
    def gap(self) -> float:
        """How much more than `value` the best policy can earn in the model."""
        return np.inf if self.upper is None else max(self.upper - self.value(), 0.0)

    def simulate(self, seed: int = 0, episodes: int = 0) -> tuple[float, float]:
        """The mean return in the policy's own model, and its standard error."""
        return simulated_return(self.linear, self.vectors, seed, episodes)


class _OutOfTime(Exception):
    pass


def plan(
    model: Predictor | Pomdp,
    settings: PlanSettings | None = None,
    progress: Progress = quiet,
    goal: Array | None = None,
    goal_tolerance: float = RobotSettings.goal_tolerance,
) -> Policy:
    """The best policy found by convergence, the time limit or Ctrl-C.

    With a picture as the `goal`, it plans to see that, in place of the learned rewards.
    """
    settings = settings or PlanSettings()
    model = model.model() if isinstance(model, Pomdp) else model
    if goal is not None:
        model = model.with_goal(np.asarray(goal), goal_tolerance)
    linear = replace(model.linear, discount=settings.discount or model.linear.discount)
    if linear.discount >= 1:
        raise InputError(
            "the discount is 1, so values are unbounded; give a lower one with --discount"
        )
    deadline = time.monotonic() + settings.time_limit

    def check_deadline() -> None:
        if time.monotonic() > deadline:
            raise _OutOfTime

    upper = None if linear.signed else UpperBound(linear, check_deadline)
    vectors, ending = None, "stalled"
    try:
        for vectors in (planner := _planner(linear, upper, settings, check_deadline)):
            value, bound = (
                (vectors.weights @ linear.initial).max(),
                upper.value if upper else np.inf,
            )
            progress(f"value {value:.6g}, gap {max(bound - value, 0):.2g}, {len(vectors)} vectors")
    except _OutOfTime:
        ending = "time limit"
    except KeyboardInterrupt:
        if vectors is None:
            raise
        ending = "interrupted"
    assert vectors is not None
    if upper and upper.is_met_by(vectors):
        ending = "converged"
    elif isinstance(planner, PointBased):
        vectors = AlphaVectors.concatenate([vectors, planner.retired])
    return Policy(model, vectors, linear.discount, ending, upper.value if upper else None)


def _planner(
    model: LinearModel, upper: UpperBound | None, settings: PlanSettings,
    check_deadline: Callable[[], None],
) -> Iterable[AlphaVectors]:  # fmt: skip
    """Value functions that improve."""
    if upper and model.fully_observed:
        return _mdp(model, upper, check_deadline)
    if settings.method == "exact":
        return _exact(model, upper, check_deadline)
    return PointBased(model, upper, settings.method == "perseus", settings.seed, check_deadline)


def _mdp(
    model: LinearModel, upper: UpperBound, check_deadline: Callable[[], None]
) -> Iterator[AlphaVectors]:
    """Where every belief that follows is a corner, QMDP is exact."""
    tolerance = 1e-7 * np.ptp(model.value_range) + 1e-12
    while True:
        yield (vectors := upper.solve_mdp())
        if np.allclose(vectors.weights, upper.qmdp.weights, 0, tolerance):
            return
        check_deadline()


def _exact(
    model: LinearModel, upper: UpperBound | None, check_deadline: Callable[[], None]
) -> Iterator[AlphaVectors]:
    from spectral_slam_ros.planning.exact import value_iteration

    for vectors in value_iteration(model, check_deadline):
        yield vectors
    if upper:
        upper.refine(vectors, np.inf)
