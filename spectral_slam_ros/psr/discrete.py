"""The spectral learner of discrete PSRs (thesis 3.4). Without actions, it is the spectral HMM.

It competes on held-out steps with cloned models, which afford more states and a longer memory.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from operator import itemgetter

import numpy as np
from scipy import sparse

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.linalg.svd import leading_directions
from spectral_slam_ros.progress import Progress
from spectral_slam_ros.psr.alphabet import Alphabet
from spectral_slam_ros.psr.clones import Splitter, suffix_models
from spectral_slam_ros.psr.discrete_model import DiscreteModel
from spectral_slam_ros.psr.em import refine_by_em
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.linear import LinearModel
from spectral_slam_ros.psr.moments import Moments, estimate_moments
from spectral_slam_ros.psr.settings import LearnSettings

RANKS = (*range(1, 17), 18, 20, 23, 26, 30, 35, 40)
MAX_PAIRS = 20_000  # (action, symbol) pairs
MAX_SPECTRAL_PAIRS = 5000
CHUNK = 100  # length of the held-out sequences
MAX_HELD_OUT = 40_000
LONG_CHUNK = 500  # likewise, where models of different memory are compared
# For each round of state splitting, the probability that the two halves trade places at a step.
# Halves that hardly do find what lasts for long, such as a cue. Others find what changes.
SWITCHING = (1e-3, 0.2, 0.2, 1e-2)
OVERFIT = 0.1  # longer suffixes are not tried once the score has fallen by this much
MARGIN = 2e-4  # in log-likelihood a step, by which a larger model has to win


Score = Callable[[LinearModel, int], float]  # the held-out log-likelihood, in chunks of a length
Candidate = tuple[float, LinearModel, str]  # its score, the model and the method's name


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
    held_out = experience.split()[1][-MAX_HELD_OUT:]
    variance = max(held_out.rewards.var(), experience.rewards.var(), 1e-12)

    def score(linear: LinearModel, chunk: int) -> float:
        # With long episodes, most chunks begin mid-episode and not in the initial state.
        if experience.timestep.mean() > chunk:
            linear = replace(linear, initial=linear.prior_state)
        model, steps = DiscreteModel.learned(linear, alphabet, ""), held_out.cut(chunk)
        states = model.filter(steps)
        # A rare reward hardly counts in the likelihood, so its squared error counts too.
        expected = (states * linear.rewards[steps.actions]).sum(axis=1).clip(*linear.reward_range)
        errors = ((expected - steps.rewards) ** 2)[~steps.resets].sum() / len(steps)
        return model.log_likelihood(steps, states) - errors / (2 * variance)

    rivals, spectral_only = [], settings.rank or not settings.polish
    is_small = shape[0] * shape[1] <= MAX_SPECTRAL_PAIRS
    if spectral_only or (is_small and _may_have_low_rank(experience, alphabet)):
        rivals.append(_spectral(experience, alphabet, settings, score, progress))
    if not spectral_only:
        rivals += [rival(experience, alphabet, score, progress) for rival in (_suffixes, _split)]
    _, linear, method = max(rivals, key=itemgetter(0))
    return DiscreteModel.learned(linear, alphabet, method)


def _spectral(
    experience: Experience, alphabet: Alphabet, settings: LearnSettings, score: Score,
    progress: Progress,
) -> Candidate:  # fmt: skip
    shape = experience.action_count, len(alphabet.rewards)
    experience = experience.with_reset_actions()
    training = experience.split()[0]
    lengths = [settings.window] if settings.window else [1, 2, 3]
    longest = _padded(training, lengths[-1]).remaining
    lengths = [n for n in lengths if (longest >= n).sum() >= 10]
    ranks = (settings.rank,) if settings.rank else RANKS
    if not lengths or (shape[0] * shape[1] + 1) ** (lengths[-1] + 1) >= 2**63:
        raise InputError("there are too few steps, or the episodes are too short for the window")

    def factored(data: Experience, length: int) -> HankelSVD:
        data = _padded(data, length)
        moments = estimate_moments(data, alphabet.symbols(data), shape, length)
        return HankelSVD(moments, alphabet.rewards, ranks[-1])

    def short_score(linear: LinearModel) -> float:
        return score(linear, CHUNK)

    def candidates() -> Iterator[tuple[float, int, int, HankelSVD]]:
        for length in lengths:
            progress(f"tests of {length} steps")
            hankel, scores = factored(training, length), []
            for rank in sorted({min(rank, hankel.rank) for rank in ranks}):
                scores.append(short_score(hankel.model(rank)) - MARGIN * rank)
                yield scores[-1], length, rank, hankel
                if np.argmax(scores) < len(scores) - 6:
                    break

    def candidate(tested: LinearModel, final: LinearModel, method: str) -> Candidate:
        ended = final.ending_at(alphabet.ends) if alphabet.ends.any() else final
        return score(tested, LONG_CHUNK) + MARGIN, ended, method

    _, length, rank, hankel = max(candidates(), key=itemgetter(0))
    spectral = hankel.model(rank)
    if settings.polish:
        states, symbols = hankel.states(rank), alphabet.symbols(training)
        refined = refine_by_em(
            spectral, states, training, symbols, alphabet.rewards, short_score, progress
        )
        if short_score(refined) > short_score(spectral):
            return candidate(refined, refined, "spectral, polished")
    whole = factored(experience, length)
    return candidate(spectral, whole.model(min(rank, whole.rank)), "spectral")


def _suffixes(
    experience: Experience, alphabet: Alphabet, score: Score, progress: Progress
) -> Candidate:
    progress("counting suffixes")
    scores: dict[tuple[int, bool], float] = {}
    for with_actions in (False, True):
        for order, linear in suffix_models(experience.split()[0], alphabet, with_actions):
            scores[order, with_actions] = found = score(linear, LONG_CHUNK) - MARGIN * order
            if found < max(scores.values()) - OVERFIT:
                break
    best = max(scores, key=scores.__getitem__)
    _, linear = next(suffix_models(experience, alphabet, best[1], only=best[0]))
    return scores[best], linear, f"suffixes of up to {best[0]} steps"


def _split(
    experience: Experience, alphabet: Alphabet, score: Score, progress: Progress
) -> Candidate:
    splitter = Splitter(experience, alphabet)
    held_out = min(len(experience.split()[1]), MAX_HELD_OUT)
    counts = splitter.unsplit(held_out)
    best = score(splitter.model(counts), LONG_CHUNK) - 2 * MARGIN
    splits: list[Callable[[Array], Array]] = [
        partial(splitter.split, switching=p, held_out=held_out) for p in SWITCHING
    ]
    if experience.rewards.any():
        splits.insert(0, lambda _: splitter.latched(held_out))
    for split in splits:
        if splitter.can_split(counts):
            progress(f"trying {2 * counts.shape[1]} clones")
            more = split(counts)
            found = score(splitter.model(more), LONG_CHUNK) - 2 * MARGIN * more.shape[1]
            if found > best:
                best, counts = found, more
    return best, splitter.model(splitter.completed(counts)), f"{counts.shape[1]} clones"


def _may_have_low_rank(experience: Experience, alphabet: Alphabet) -> bool:
    """False if even one step carries more state than the highest rank, as in a large grid world."""
    count, steps = len(alphabet.labels), np.flatnonzero(experience.timestep > 0)
    if count <= RANKS[-1] or not len(steps):
        return True
    labels = alphabet.indices(experience.observations)
    tests = labels[steps] * experience.action_count + experience.actions[steps]
    rows, columns = (np.unique(keys, return_inverse=True)[1] for keys in (labels[steps - 1], tests))
    weights = 1 / np.sqrt((np.bincount(rows)[rows] + 3.0) * (np.bincount(columns)[columns] + 3.0))
    joint = sparse.csr_matrix((weights, (rows, columns)), (count, columns.max() + 1))
    return bool(np.linalg.eigvalsh((joint @ joint.T).toarray())[-RANKS[-1]] < 0.5**2)


def _padded(experience: Experience, length: int) -> Experience:
    """Each terminal step is repeated, under random actions, so that tests can run past the end."""
    steps = np.repeat(np.arange(len(experience)), 1 + length * experience.terminals)
    padded, repeats = experience[steps], np.diff(steps, prepend=-1) == 0
    at_random = np.random.default_rng(0).integers(experience.action_count, size=len(steps))
    return replace(
        padded,
        actions=np.where(repeats, at_random, padded.actions),
        episode_starts=experience.episode_starts[steps] & ~repeats,
    )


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
