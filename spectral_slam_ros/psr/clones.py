"""Cloned hidden Markov models: each observation has hidden states of its own, called clones.

A belief then lies on the clones of the last observation, so the operators are sparse, and there can
be far more states than a dense PSR affords. The clones hold the memory. They are either the recent
history itself (`suffix_models`), or found by splitting states and EM (`Splitter`).
"""

from collections.abc import Iterator
from itertools import chain, combinations

import numpy as np
from scipy import sparse

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.psr.alphabet import Alphabet
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.linear import LinearModel, extremes

BACKOFF = 0.01  # pseudo-counts from a state's other actions, for what one action never showed
PRIOR_EPISODES = 3.0  # pseudo-counts that shrink the first step to a step from the mean state
MAX_ORDER = 8
MIN_SUFFIX_COUNT = 3  # for each action
MAX_STATES = 2000
MAX_ENTRIES = 10_000_000  # actions times symbols times states
STEPS_PER_PARAMETER = 4
MAX_CUES = 16  # the rarest observations, which are tried as cues
CHUNK, MAX_STEPS, ITERATIONS = 64, 200_000, 50


def counted_model(
    experience: Experience, alphabet: Alphabet, shares: sparse.csr_matrix, clones: Array
) -> LinearModel:
    """From each step's shares (T, S) in the states, of which observation l has `clones[l]`."""
    labels = np.repeat(np.arange(len(clones)), clones)
    width, size = clones.max(), len(labels) + 2
    share = shares.tocoo()
    steps, ends = share.row, experience.terminals[share.row]
    symbols = alphabet.encode(labels[share.col], experience.rewards[steps])
    slots = share.col - (np.cumsum(clones) - clones)[labels[share.col]]
    rows = np.where(ends, alphabet.symbols(experience)[steps] * width, symbols * width + slots)
    shape = len(experience), len(alphabet.rewards) * width
    after = sparse.csr_matrix((share.data, (steps, rows)), shape)

    follows = experience.remaining[steps] > 0
    firsts = np.flatnonzero(experience.episode_starts)
    cells = (
        np.append(steps[follows] + 1, firsts),
        np.append(share.col[follows], 0 * firsts + size - 2),
    )
    values = np.append(share.data[follows], np.ones(len(firsts)))
    before = sparse.csr_matrix((values, cells), (len(experience), size))
    taken = [
        (experience.actions == action) | experience.resets
        for action in range(experience.action_count)
    ]
    counts = [after[own].T @ before[own] for own in taken]
    earned = np.array([before[own].T @ experience.rewards[own] for own in taken])
    return _normalized(counts, earned, clones, alphabet, extremes(experience.rewards))


def suffix_models(
    experience: Experience, alphabet: Alphabet, with_actions: bool, only: int = 0
) -> Iterator[tuple[int, LinearModel]]:
    """Variable-order Markov models, of each order that the data affords, or `only` one.

    A step's state is the longest suffix of its history that is frequent in the data.
    """
    labels = alphabet.indices(experience.observations)
    label_count, steps = len(alphabet.labels), np.arange(len(experience))
    min_count = MIN_SUFFIX_COUNT * experience.action_count

    def model(states: Array) -> LinearModel:
        # Sorted by observation. One that is absent here still gets a state.
        count = states.max() + 1
        absent = np.setdiff1d(np.arange(label_count), labels)
        keys, states = np.unique(np.append(labels * count + states, absent * count), False, True)
        shape = len(steps), len(keys)
        shares = sparse.csr_matrix((np.ones(len(steps)), (steps, states[steps])), shape)
        clones = np.bincount(keys // count)
        return counted_model(experience, alphabet, shares, clones)

    actions = np.roll(experience.actions, -1) + 1  # the one that followed each observation
    past = labels * (experience.action_count + 1) + actions if with_actions else labels
    states, growing = labels, np.ones(len(labels), bool)
    for order in range(1, MAX_ORDER + 1):
        if order == only or (not only and (order > 1 or not with_actions)):
            yield order, model(states)
        earlier = np.where(experience.timestep >= order, np.roll(past, order) + 1, 0)
        keys = states * (past.max() + 2) + earlier
        _, longer, counts = np.unique(keys, return_inverse=True, return_counts=True)
        growing &= counts[longer] >= min_count
        states = np.unique(np.where(growing, -1 - longer, states), return_inverse=True)[1]
        if not (only or (growing.any() and _affordable(experience, alphabet, states.max()))):
            return


class Splitter:
    """Baum-Welch for a model with equally many clones of every observation.

    An edge is a distinct (observation, action, symbol). Each has a matrix over the clones, and
    the cost of a pass does not depend on how many observations there are.
    """

    def __init__(self, experience: Experience, alphabet: Alphabet) -> None:
        self._experience = experience = experience[-MAX_STEPS:]
        self._alphabet, self._rng = alphabet, np.random.default_rng(0)
        self._start = len(alphabet.labels)  # the source of an episode's first edge
        symbols = alphabet.symbols(experience)
        sources = np.roll(alphabet.observations[symbols], 1)
        sources[experience.episode_starts] = self._start
        actions = experience.with_reset_actions().actions
        self._edges, self._stream = np.unique(
            (sources * experience.action_count + actions) * len(alphabet.rewards) + symbols,
            return_inverse=True,
        )
        self._rewards = np.bincount(self._stream, experience.rewards) / np.bincount(self._stream)
        self._groups = np.unique(self._edges // len(alphabet.rewards), return_inverse=True)[1]
        self._sources = self._edges // len(alphabet.rewards) // experience.action_count

    def unsplit(self, held_out: int) -> Array:
        """The edges' counts (E, 1, 1), without so many last steps."""
        counts = np.bincount(self._stream[:-held_out], minlength=len(self._edges))
        return counts[:, None, None].astype(np.float32)

    def can_split(self, counts: Array) -> bool:
        states = 2 * counts.shape[1] * self._start
        has_data = STEPS_PER_PARAMETER * 4 * counts.size <= len(self._experience)
        return has_data and _affordable(self._experience, self._alphabet, states)

    def split(self, counts: Array, switching: float, held_out: int) -> Array:
        """Split every state in two, which trade places with this probability, and run EM."""
        halves = np.array([[1 - switching, switching], [switching, 1 - switching]])
        counts = np.kron(counts + 1e-8 * counts.mean(axis=(1, 2), keepdims=True), halves / 2)
        counts *= self._rng.uniform(0.7, 1.3, counts.shape)
        return self._baum_welch(counts, self._stream[:-held_out], ITERATIONS)

    def latched(self, held_out: int) -> Array:
        """Two clones, for the bit of the distant past that explains most of the rewards.

        EM would spend the bit on nearer things. The candidates are whether an episode began with
        an observation, whether it has shown it, and which of two it showed last.
        """
        experience, stream = self._experience[:-held_out], self._stream[:-held_out]
        labels, steps = self._alphabet.indices(experience.observations), np.arange(len(stream))
        firsts, groups = steps - experience.timestep, self._groups[stream]
        cues = np.argsort(np.bincount(labels), kind="stable")[:MAX_CUES]
        times = [np.maximum.accumulate(np.where(labels == cue, steps, firsts - 1)) for cue in cues]
        candidates = chain(
            (labels[firsts] == cue for cue in cues),
            (one > two for one, two in combinations([*times, firsts - 1], 2)),
        )

        def explained(bits: Array) -> float:
            cells = 2 * groups + np.roll(bits, 1)
            return float(
                (np.bincount(cells, experience.rewards) ** 2 / (np.bincount(cells) + 2)).sum()
            )

        bits = max(candidates, key=explained)
        cells = (stream * 2 + np.roll(bits, 1)) * 2 + bits
        return (
            np.bincount(cells, minlength=4 * len(self._edges)).reshape(-1, 2, 2).astype(np.float32)
        )

    def completed(self, counts: Array) -> Array:
        """After a few passes over all the steps."""
        return self._baum_welch(counts + counts.sum(axis=0) / counts.sum(), self._stream, 8)

    def _baum_welch(self, counts: Array, stream: Array, iterations: int) -> Array:
        # The stream in chunks side by side. It is padded with an extra edge, the identity.
        padded = np.append(stream, np.full(-len(stream) % CHUNK, len(self._edges)))
        lattice = np.ascontiguousarray(padded.reshape(-1, CHUNK).T)
        by_edge = _summing(lattice.ravel(), len(self._edges) + 1)[:-1]
        # Each chunk takes its neighbours' messages from the pass before.
        first, last = np.ones((2, lattice.shape[1], counts.shape[1]), np.float32)
        counts = counts.astype(np.float32) + 1e-12
        prior, operators = (
            0.01 * counts / counts.sum(axis=(1, 2), keepdims=True),
            self._operators(counts),
        )
        for iteration in range(iterations):
            counts = (by_edge @ _forward_backward(operators, lattice, first, last)).reshape(
                counts.shape
            )
            counts *= operators
            before, operators = operators, self._operators(counts + prior)
            if 2 < iteration < iterations - 5:  # over-relaxation, in log space
                operators = self._operators(operators * (operators / before) ** 0.8 + 1e-12)
        return counts

    def model(self, counts: Array) -> LinearModel:
        alphabet, action_count, width = (
            self._alphabet,
            self._experience.action_count,
            len(counts[0]),
        )
        edge, clone, slot = np.nonzero(counts > 1e-4)
        values, source = counts[edge, clone, slot].astype(float), self._sources[edge]
        rest, symbol = np.divmod(self._edges[edge], len(alphabet.rewards))
        rows = symbol * width + slot * ~alphabet.ends[symbol]
        columns = source * width + clone * (source != self._start)
        shape = len(alphabet.rewards) * width, self._start * width + 2
        taken = [rest % action_count == action for action in range(action_count)]
        tables = [sparse.csr_matrix((values[k], (rows[k], columns[k])), shape) for k in taken]
        earned = [np.bincount(columns, k * values * self._rewards[edge], shape[1]) for k in taken]
        clones, span = np.full(self._start, width), extremes(self._experience.rewards)
        return _normalized(tables, np.array(earned), clones, alphabet, span)

    def _operators(self, counts: Array) -> Array:
        """P(symbol, next clone | clone, observation, action). An episode starts afresh."""
        starts = (self._sources == self._start)[:, None, None]
        counts = np.where(starts, counts.mean(axis=1, keepdims=True), counts)
        totals = _summing(self._groups, self._groups.max() + 1) @ counts.sum(axis=2)
        return counts / totals[self._groups, :, None]


def _forward_backward(operators: Array, lattice: Array, first: Array, last: Array) -> Array:
    """Each step's posterior over pairs of clones, divided by its operator, flattened.

    It updates the chunks' `first` and `last` messages.
    """
    size = operators.shape[1]
    padded = np.concatenate([operators, np.eye(size, dtype=np.float32)[None]])
    steps, ones = padded.take(lattice, axis=0), np.ones((size, 1), np.float32)
    alphas, beta = [first.copy()], last
    for step in steps:
        alpha = np.einsum("ni,nij->nj", alphas[-1], step) + 1e-20
        alphas.append(alpha / (alpha @ ones))
    for step, alpha in zip(steps[::-1], alphas[-2::-1], strict=True):
        earlier = np.einsum("nij,nj->ni", step, beta) + 1e-15
        np.einsum("ni,nj->nij", alpha / ((alpha * earlier) @ ones), beta, out=step)
        beta = earlier / (earlier @ ones)
    first[1:], last[:-1] = alphas[-1][:-1], beta[1:]
    return steps.reshape(-1, size * size)


def _summing(groups: Array, count: int) -> sparse.csr_matrix:
    """The matrix that sums rows by their group."""
    cells = groups, np.arange(len(groups))
    return sparse.csr_matrix((np.ones(len(groups), np.float32), cells), (count, len(groups)))


def _affordable(experience: Experience, alphabet: Alphabet, states: int) -> bool:
    entries = experience.action_count * len(alphabet.rewards) * states
    return states <= MAX_STATES and entries <= MAX_ENTRIES


def _normalized(
    counts: list[sparse.csr_matrix], earned: Array, clones: Array, alphabet: Alphabet, span: Array
) -> LinearModel:
    """From each action's counts (symbol and clone, state), and its sums of rewards (A, d).

    After the clones come two more states: before an episode, and after its end. An action that was
    never tried in a state is taken to earn the lowest reward, so that no plan relies on it.
    """
    width, size, ends = clones.max(), earned.shape[1], alphabet.ends
    start, end = size - 2, size - 1
    firsts = np.where(ends, end, (np.cumsum(clones) - clones)[alphabet.observations])
    support = (firsts[:, None] + np.arange(width)) % size

    def column_sums(table: sparse.csr_matrix) -> Array:
        return np.asarray(table.sum(axis=0)).ravel()

    pooled = sum(counts[1:], counts[0])
    arrivals = np.bincount(support.ravel(), np.asarray(pooled.sum(axis=1)).ravel(), size)
    arrivals[[start, end]] = 0, 1e-9 * ends.any()
    # A state that was never left stays put, under some symbol of its own.
    rows = np.zeros(size, int)
    own = np.arange(width) < np.where(ends, 1, clones[alphabet.observations])[:, None]
    rows[support[own]] = np.flatnonzero(own)
    stays = sparse.csr_matrix((np.full(size, 1e-9), (rows, np.arange(size))), pooled.shape)
    backoff = pooled + stays
    backoff = backoff @ sparse.diags(BACKOFF / column_sums(backoff))
    labels = np.append(np.repeat(np.arange(len(clones)), clones), len(clones) + np.arange(2))
    siblings = _summing(labels, len(clones) + 2).T
    operators, rewards = [], []
    for table, sums in zip(counts, earned, strict=True):
        # A clone that lacks a sample of this action borrows one from its observation's others.
        visits = column_sums(table)
        lacking = np.maximum(1 - visits, 0) / np.maximum(siblings @ (visits @ siblings), 1)
        borrowed = siblings @ siblings.T @ sparse.diags(lacking)
        table, sums = table + table @ borrowed, sums + sums @ borrowed
        total = max(table.sum(), 1e-9)
        mean_step = sparse.csr_matrix(table.sum(axis=1) * (PRIOR_EPISODES / total))
        table = table + backoff + mean_step @ sparse.eye(1, size, start)
        sums = sums + BACKOFF * span[0]
        sums[start] += PRIOR_EPISODES * sums.sum() / total * (total > 1e-9)
        operators.append(table @ sparse.diags(1 / column_sums(table)))
        rewards.append(np.clip(sums / column_sums(table), *span))
    expected = np.array(rewards)
    if ends.any():
        expected[:, end], span = 0, extremes(np.append(span, 0))
    stacked = sparse.vstack(operators, "csr")
    initial, prior_state = 1.0 * (np.arange(size) == start), arrivals / arrivals.sum()
    return LinearModel(initial, np.ones(size), stacked, support, expected, span, prior_state)
