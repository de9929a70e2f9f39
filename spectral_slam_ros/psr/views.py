"""Frames as symbols, called views: a predictive embedding, then vector quantization.

Canonical correlation analysis (CCA) of a frame against what follows it (thesis 4.2) gives
coordinates in which frames are near if their futures are alike, whatever their pixels.
"""

from dataclasses import dataclass
from zlib import crc32

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from spectral_slam_ros.arrays import Array, in_batches
from spectral_slam_ros.linalg.regression import canonical, outer_rows, second_moments
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.feature_maps import (
    Codebook,
    Fourier,
    Projection,
    decayed_history,
    median_distance,
    sample,
)

COMPONENTS, FEATURES, MAX_RANK = 24, 800, 50
KERNEL_WIDTH = 0.8  # in median distances
LOOKAHEAD = 3
DECAY = 0.5  # a window weights the frame k back by DECAY^k
MAX_PIXELS = 25_000_000  # in the sample for PCA, which has to show rare frames too
MAX_PAIRS = 30_000
RIDGE_PAIRS = 120  # the CCA's ridge is this over the number of pairs
BRIGHTNESS_WEIGHT = 0.1  # of a frame's log brightness, against its pattern
APPEARANCE_WEIGHT = 0.5  # of the principal components, against the canonical variates
MAX_VIEWS = 1000
DENSITY = 3.0  # views, over the square root of the steps
MIN_GAP = 1.7  # the ratio of covering radii that marks groups of frames as separate


@dataclass(frozen=True)
class Embedding:
    """A window of thumbnails to its canonical variates, and the last one's principal components.

    The latter keep frames apart whose futures differ only much later, such as two signposts.
    """

    black: float  # a brightness that is too low to normalize by
    principal: Projection
    length: int  # of the window
    fourier: Fourier
    variates: Projection

    @staticmethod
    def fit(
        small: Array, experience: Experience, length: int, rank: int, rng: np.random.Generator
    ) -> tuple["Embedding", Array]:
        """Also returns each step's point."""
        subset = sample(small, MAX_PIXELS // small[0].size, rng).astype(np.float32)
        black = 0.01 * float(np.sqrt((subset**2).mean())) + 1e-20
        patterns = _patterns(subset, black)
        principal = Projection.principal(patterns, COMPONENTS, rng, len(patterns))
        scale = np.float32(median_distance(principal(patterns), rng))
        principal = Projection(principal.mean, principal.axes / scale)
        frames = in_batches(lambda batch: principal(_patterns(batch, black)), small)
        pasts = decayed_history(frames, experience, length, DECAY)
        fourier = _features(pasts, rng)
        variates = _canonical_variates(pasts, frames, fourier, experience, rank, rng)
        embedding = Embedding(black, principal, length, fourier, variates)
        return embedding, in_batches(embedding, pasts)

    @property
    def memory_size(self) -> int:
        return (self.length - 1) * self.principal.axes.shape[1]

    def components(self, small: Array) -> Array:
        return in_batches(lambda batch: self.principal(_patterns(batch, self.black)), small)

    def windows(self, frames: Array, memory: Array) -> Array:
        """From components, and the start of the last windows. Zeros there repeat the frame."""
        still = np.kron(DECAY ** np.arange(self.length), frames)[:, : self.memory_size]
        return np.hstack(
            [frames, DECAY * np.where(memory.any(axis=1, keepdims=True), memory, still)]
        )

    def __call__(self, windows: Array) -> Array:
        frames = windows[:, : self.principal.axes.shape[1]]
        return np.hstack([self.variates(self.fourier(windows)), APPEARANCE_WEIGHT * frames])


def _patterns(small: Array, black: float) -> Array:
    """Pixels over their RMS, so that the light matters little, and then a trace of that RMS."""
    pixels = small.reshape(len(small), -1).astype(np.float32)
    brightness = np.sqrt((pixels**2).mean(axis=1, keepdims=True)) + np.float32(black)
    weight = np.float32(BRIGHTNESS_WEIGHT * np.sqrt(pixels.shape[1]))
    return np.hstack([pixels / brightness, weight * np.log(brightness)])


def _features(rows: Array, rng: np.random.Generator) -> Fourier:
    """If most frames are alike, the median distance is their noise. The kernel is then widened."""
    far = np.quantile(np.linalg.norm(rows - rows.mean(axis=0), axis=1), 0.998)
    widening = max(float(far) / (2 * median_distance(rows, rng)), 1)
    return Fourier.fit(rows, FEATURES, rng, KERNEL_WIDTH * widening)


def _canonical_variates(
    pasts: Array,
    frames: Array,
    fourier: Fourier,
    experience: Experience,
    rank: int,
    rng: np.random.Generator,
) -> Projection:
    """Against a later frame and the next reward. Each is scaled by its held-out correlation."""
    typical = max(int(np.quantile(experience.remaining, 0.7)), 1)
    lookahead = min(LOOKAHEAD, typical)
    steps = sample(np.flatnonzero(experience.remaining >= lookahead), MAX_PAIRS, rng)
    # Hold out every fifth of 50 blocks: a random split would leak between neighbouring steps.
    steps = steps[np.argsort(steps * 50 // len(frames) % 5, kind="stable")]
    taken = experience.actions[steps + 1, None] == np.arange(experience.action_count)
    rewards = experience.rewards[steps + 1, None]
    rewards = outer_rows(taken, rewards - rewards.mean()) / (rewards.std() + 1e-20)
    past = fourier(pasts[steps])
    future = _features(frames, rng)(frames[steps + lookahead])
    future = np.hstack([future, 0.1 * (rewards - rewards.mean(axis=0)).astype(np.float32)])
    mean, split = past.mean(axis=0), max(len(steps) * 4 // 5, 1)
    past -= mean
    future -= future.mean(axis=0)
    moments = second_moments(past[:split], future[:split])
    moments[0][...] += 1e-9 * np.eye(len(mean))  # the frames may all be alike
    moments[1][...] += 1e-9 * np.eye(future.shape[1])
    left, right, _ = canonical(*moments, RIDGE_PAIRS / split, rank or MAX_RANK)
    x, y = past[split:] @ left.astype(np.float32), future[split:] @ right.astype(np.float32)
    norms = np.linalg.norm(x, axis=0) * np.linalg.norm(y, axis=0) + 1e-20
    correlations = np.maximum((x * y).sum(axis=0) / norms - 2 / np.sqrt(len(x) + 1), 0)
    kept = (correlations >= 0.3 * correlations.max()) | bool(rank)
    return Projection(mean, (left * correlations)[:, kept].astype(np.float32))


def distinct_frames(small: Array) -> Array:
    return np.unique([crc32(frame.tobytes()) for frame in small], return_index=True)[1]


def affordable_views(steps: int) -> int:
    """If they share their counts. Views that keep their own can be only half as many."""
    return min(int(DENSITY * np.sqrt(steps)), MAX_VIEWS)


def choose_views(
    small: Array, points: Array, experience: Experience, rng: np.random.Generator
) -> Codebook:
    """The codebook whose views predict held-out steps best, of those that merge no separate groups.

    Merging two signposts would cost a one-step model nothing, and make memory of them impossible.
    """
    distinct = distinct_frames(small)
    if len(distinct) <= min(MAX_VIEWS, len(points) // 8):
        return Codebook(points[distinct], 1)
    finest = Codebook.fit(points, affordable_views(len(points)) // 2, 1, rng, spread=True)
    order, radii = _farthest_first(finest.centres)
    gaps = np.flatnonzero((radii[:-1] > MIN_GAP * radii[1:])[: len(radii) * 4 // 5])
    count = gaps[-1] + 2 if len(gaps) else 2
    candidates = [finest]
    while 2 * count <= len(order):
        candidates.append(
            Codebook.refined(sample(points, 20_000, rng), finest.centres[order[:count]])
        )
        count *= 2
    targets = finest.weights(points)[0][:, 0]
    return max(
        candidates, key=lambda c: _log_likelihood(c.weights(points)[0][:, 0], targets, experience)
    )


def _farthest_first(centres: Array) -> tuple[Array, Array]:
    """The farthest-first traversal, and the covering radius after each centre but the last."""
    distances, order, radii = cdist(centres, centres), [0], []
    nearest = distances[0]
    for _ in centres[1:]:
        order.append(int(np.argmax(nearest)))
        radii.append(nearest.max())
        nearest = np.minimum(nearest, distances[order[-1]])
    return np.array(order), np.array(radii)


def _log_likelihood(views: Array, targets: Array, experience: Experience) -> float:
    """Of held-out targets, by counts of  P(next view | view, action) P(target | next view)."""
    steps = np.flatnonzero(experience.timestep > 0)
    held_out = steps * 50 // len(views) % 5 == 4

    def conditional(given: Array, outcomes: Array) -> Array:
        """With Witten-Bell smoothing, which backs off by the number of distinct outcomes."""
        cells = given[~held_out], outcomes[~held_out]
        shape = given.max() + 1, outcomes.max() + 1
        counts = sparse.csr_matrix((np.ones(len(cells[0])), cells), shape).toarray()
        marginal = (counts.sum(axis=0) + 1) / (counts.sum() + shape[1])
        novelty = np.maximum((counts > 0).sum(axis=1, keepdims=True), 1)
        return (counts + novelty * marginal) / (counts.sum(axis=1, keepdims=True) + novelty)

    context = views[steps - 1] * experience.action_count + experience.actions[steps]
    joint = conditional(context, views[steps]) @ conditional(views[steps], targets[steps])
    return float(np.log(joint[context, targets[steps]])[held_out].sum())
