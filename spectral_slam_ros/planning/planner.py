"""Plan in a model: anytime, seeded, and safe to interrupt."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.planning.backup import AlphaVectors
from spectral_slam_ros.planning.point_based import PointBased
from spectral_slam_ros.planning.settings import PlanSettings
from spectral_slam_ros.planning.simulation import simulated_return
from spectral_slam_ros.progress import Progress, quiet
from spectral_slam_ros.psr.linear import LinearModel
from spectral_slam_ros.psr.model import Plannable, Predictor
from spectral_slam_ros.psr.pomdp import Pomdp


@dataclass(frozen=True)
class Policy:
    model: Plannable
    vectors: AlphaVectors
    discount: float
    ending: str  # why planning stopped

    @property
    def linear(self) -> LinearModel:
        return replace(self.model.linear, discount=self.discount)

    def values(self, states: Array) -> Array:
        low, high = self.model.linear.reward_range / (1 - self.discount)
        return np.clip((states @ self.vectors.weights.T).max(axis=-1), low, high)

    def value(self) -> float:
        """At the start of an episode. For a POMDP, it is a lower bound on the optimum."""
        return float(self.values(self.model.start()))

    def simulate(self, seed: int = 0, episodes: int = 0) -> tuple[float, float]:
        """The mean return in the policy's own model, and its standard error."""
        return simulated_return(self.linear, self.vectors, seed, episodes)


class _OutOfTime(Exception):
    pass


def plannable(model: Predictor | Pomdp) -> Plannable:
    if isinstance(model, Pomdp):
        return model.model()
    if not isinstance(model, Plannable):
        raise InputError(
            f"a {model.kind} model only predicts; planning takes a discrete or visual one, "
            "learned from symbols or images with integer actions"
        )
    return model


def plan(
    model: Predictor | Pomdp, settings: PlanSettings | None = None, progress: Progress = quiet
) -> Policy:
    """The best policy found by convergence, the time limit or Ctrl-C."""
    settings = settings or PlanSettings()
    model = plannable(model)
    linear = replace(model.linear, discount=settings.discount or model.linear.discount)
    if linear.discount >= 1:
        raise InputError(
            "the discount is 1, so values are unbounded; give a lower one with --discount"
        )
    deadline = time.monotonic() + settings.time_limit

    def check_deadline() -> None:
        if time.monotonic() > deadline:
            raise _OutOfTime

    vectors, ending = None, "converged"
    try:
        for vectors in _value_functions(linear, settings, check_deadline):
            progress(
                f"value {(vectors.weights @ linear.initial).max():.6g}, {len(vectors)} vectors"
            )
    except _OutOfTime:
        ending = "time limit"
    except KeyboardInterrupt:
        if vectors is None:
            raise
        ending = "interrupted"
    assert vectors is not None
    return Policy(model, vectors, linear.discount, ending)


def _value_functions(
    model: LinearModel, settings: PlanSettings, check_deadline: Callable[[], None]
) -> Iterable[AlphaVectors]:
    if settings.method == "exact":
        from spectral_slam_ros.planning.exact import value_iteration

        return value_iteration(model, check_deadline)
    return PointBased(model, settings.method == "perseus", settings.seed, check_deadline)
