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
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.linear import LinearModel
from spectral_slam_ros.psr.moments import Moments, estimate_moments
from spectral_slam_ros.psr.polish import polish
from spectral_slam_ros.psr.settings import LearnSettings

RANKS = (*range(1, 17), 18, 20, 23, 26, 30, 35, 40)
MOST_PAIRS = 5000  # of an action and a symbol
CHUNK = 100  # held-out steps that are filtered in a row
MOST_HELD_OUT = 40_000


def fit(experience: Experience, settings: LearnSettings, progress: Progress) -> DiscreteModel:
    if not experience.choices:
        raise InputError(
            "a discrete model needs integer actions; for continuous ones, use --model feature"
        )
    alphabet = Alphabet.of(experience)
    shape = experience.choices, len(alphabet.rewards)
    if shape[0] * shape[1] > MOST_PAIRS:
        raise InputError(
            f"{shape[0]} actions times {shape[1]} symbols is over the limit of {MOST_PAIRS}"
        )
    training, held_out = experience.split()
    held_out = held_out[:MOST_HELD_OUT].cut(CHUNK)
    lengths = [settings.window] if settings.window else [1, 2, 3]
    lengths = [n for n in lengths if (training.remaining >= n).sum() >= 10]
    ranks = (settings.rank,) if settings.rank else RANKS
    if not lengths or (shape[0] * shape[1] + 1) ** (lengths[-1] + 1) >= 2**63:
        raise InputError("there are too few steps, or the episodes are too short for the window")

    def model(linear: LinearModel) -> DiscreteModel:
        return DiscreteModel(linear, alphabet, np.arange(shape[0]).astype(str), "spectral")

    def factored(data: Experience, length: int) -> Spectrum:
        symbols = alphabet.encode(data.observations, data.rewards)
        return Spectrum(estimate_moments(data, symbols, shape, length), alphabet.rewards, ranks[-1])

    def judge(linear: LinearModel) -> float:
        # Most chunks begin in the middle of an episode.
        begins = linear.anywhere if experience.age.mean() > CHUNK else linear.initial
        return model(replace(linear, initial=begins)).score(held_out)

    def candidates() -> Iterator[tuple[float, int, int, Spectrum]]:
        for length in lengths:
            progress(f"tests of {length} steps")
            spectrum = factored(training, length)
            for rank in sorted({min(rank, spectrum.rank) for rank in ranks}):
                yield judge(spectrum.model(rank)) - 2e-4 * rank, length, rank, spectrum

    _, length, rank, spectrum = max(candidates(), key=itemgetter(0))

    if settings.polish:
        symbols = alphabet.encode(training.observations, training.rewards)
        spectral, states = spectrum.model(rank), spectrum.states(rank)
        polished = polish(spectral, states, training, symbols, alphabet.rewards, judge, progress)
        if judge(polished) > judge(spectral):
            return replace(model(polished), method="spectral, polished")
    whole = factored(experience, length)
    return model(whole.model(min(rank, whole.rank)))


class Spectrum:
    """The operators of Eq. 3.8, for every rank at once."""

    def __init__(self, moments: Moments, rewards: Array, most: int) -> None:
        joint, self._rewards = moments.joint, rewards
        # The thesis factors P_TH as it is. Scaling its rows and columns evens out their noise.
        rows, columns = (
            1 / np.sqrt(np.maximum(sums, 1e-300)) for sums in (joint.sum(axis=1), joint[0])
        )
        scaled = rows[:, None] * joint * columns
        left, values = leading_directions(scaled, most)
        self.rank = len(values)
        project, inverse = left.T * rows, columns[:, None] * (scaled.T @ left) / values**2
        shifted = (moments.shifted @ inverse).reshape(moments.actions, -1, len(joint), self.rank)
        self._operators, self._normaliser = project @ shifted, joint[0] @ inverse
        self._start = project @ moments.start
        self._histories = project @ joint
        self._chances = joint[0]

    def model(self, rank: int) -> LinearModel:
        normaliser = self._normaliser[:rank]
        start, mean = (
            x / (normaliser @ x) for x in (self._start[:rank], self._histories[:rank].sum(axis=1))
        )
        operators = self._operators[..., :rank, :rank]
        return LinearModel.dense(start, normaliser, operators, self._rewards, mean)

    def states(self, rank: int) -> Array:
        """The state after each history (n, rank), leaving out the rare and noisy ones."""
        common = np.argsort(-self._chances)[: max(len(self._chances) // 2, 4 * rank)]
        return (self._histories[:rank] / self._chances).T[common]
