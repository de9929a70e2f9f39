"""The spectral learner of discrete PSRs (thesis 3.4). Without actions, it is the spectral HMM."""

from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.linalg.svd import leading_directions
from spectral_slam_ros.progress import Progress
from spectral_slam_ros.psr.alphabet import Alphabet
from spectral_slam_ros.psr.discrete_model import DiscreteModel
from spectral_slam_ros.psr.em import refine_by_em
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.linear import LinearModel
from spectral_slam_ros.psr.moments import Moments, estimate_moments
from spectral_slam_ros.psr.settings import LearnSettings

RANKS = (*range(1, 17), 18, 20, 23, 26, 30, 35, 40)
MAX_PAIRS = 5000  # (action, symbol) pairs
CHUNK = 100  # length of the held-out sequences
MAX_HELD_OUT = 40_000


def fit(experience: Experience, settings: LearnSettings, progress: Progress) -> DiscreteModel:
    if not experience.action_count:
        raise InputError(
            "a discrete model needs integer actions; for continuous ones, use --model feature"
        )
    alphabet = Alphabet.of(experience)
    shape = experience.action_count, len(alphabet.rewards)
    if shape[0] * shape[1] > MAX_PAIRS:
        raise InputError(
            f"{shape[0]} actions times {shape[1]} symbols is over the limit of {MAX_PAIRS}"
        )
    training, held_out = experience.split()
    held_out = held_out[:MAX_HELD_OUT].cut(CHUNK)
    lengths = [settings.window] if settings.window else [1, 2, 3]
    lengths = [n for n in lengths if (training.remaining >= n).sum() >= 10]
    ranks = (settings.rank,) if settings.rank else RANKS
    if not lengths or (shape[0] * shape[1] + 1) ** (lengths[-1] + 1) >= 2**63:
        raise InputError("there are too few steps, or the episodes are too short for the window")

    def model(linear: LinearModel) -> DiscreteModel:
        return DiscreteModel(linear, alphabet, np.arange(shape[0]).astype(str), "spectral")

    def factored(data: Experience, length: int) -> HankelSVD:
        symbols = alphabet.encode(data.observations, data.rewards)
        return HankelSVD(
            estimate_moments(data, symbols, shape, length), alphabet.rewards, ranks[-1]
        )

    def validation_score(linear: LinearModel) -> float:
        # With long episodes, most chunks begin mid-episode and not in the initial state.
        initial = linear.prior_state if experience.timestep.mean() > CHUNK else linear.initial
        return model(replace(linear, initial=initial)).score(held_out)

    def candidates() -> Iterator[tuple[float, int, int, HankelSVD]]:
        for length in lengths:
            progress(f"tests of {length} steps")
            hankel = factored(training, length)
            for rank in sorted({min(rank, hankel.rank) for rank in ranks}):
                yield validation_score(hankel.model(rank)) - 2e-4 * rank, length, rank, hankel

    _, length, rank, hankel = max(candidates(), key=itemgetter(0))

    if settings.polish:
        symbols = alphabet.encode(training.observations, training.rewards)
        spectral, states = hankel.model(rank), hankel.states(rank)
        refined = refine_by_em(
            spectral, states, training, symbols, alphabet.rewards, validation_score, progress
        )
        if validation_score(refined) > validation_score(spectral):
            return replace(model(refined), method="spectral, polished")
    whole = factored(experience, length)
    return model(whole.model(min(rank, whole.rank)))


class HankelSVD:
    """The SVD of the Hankel matrix P_TH, which gives the operators of Eq. 3.8 at any rank."""

    def __init__(self, moments: Moments, rewards: Array, max_rank: int) -> None:
        joint, self._rewards = moments.joint, rewards
        # The thesis factors P_TH unscaled. Dividing rows and columns by the square roots of their
        # sums evens out the sampling variance of the entries.
        rows, columns = (
            1 / np.sqrt(np.maximum(sums, 1e-300)) for sums in (joint.sum(axis=1), joint[0])
        )
        scaled = rows[:, None] * joint * columns
        left, values = leading_directions(scaled, max_rank)
        self.rank = len(values)
        project, inverse = left.T * rows, columns[:, None] * (scaled.T @ left) / values**2
        shifted = (moments.shifted @ inverse).reshape(moments.actions, -1, len(joint), self.rank)
        self._operators, self._normaliser = project @ shifted, joint[0] @ inverse
        self._start = project @ moments.start
        self._histories = project @ joint
        self._history_probabilities = joint[0]

    def model(self, rank: int) -> LinearModel:
        normaliser = self._normaliser[:rank]
        start, mean = (
            x / (normaliser @ x) for x in (self._start[:rank], self._histories[:rank].sum(axis=1))
        )
        operators = self._operators[..., :rank, :rank]
        return LinearModel.dense(start, normaliser, operators, self._rewards, mean)

    def states(self, rank: int) -> Array:
        """The state after each history (n, rank), leaving out the rare and noisy ones."""
        probabilities = self._history_probabilities
        common = np.argsort(-probabilities)[: max(len(probabilities) // 2, 4 * rank)]
        return (self._histories[:rank] / probabilities).T[common]
