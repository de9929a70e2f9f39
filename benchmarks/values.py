"""Temporal-difference learning (thesis 9.4)"""

from argparse import Namespace
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.common import header, row
from spectral_slam_ros.arrays import Array
from spectral_slam_ros.linalg.regression import moment
from spectral_slam_ros.planning import td
from spectral_slam_ros.sim.systems import reduced_rank_hmm, reduced_rank_values

STUDIES = {
    "10 good features": (10, 0),
    "And 490 of noise": (10, 490),
    "500 good features": (500, 0),
}
GROWTH, VOLATILITY, STATES, TRIALS = 0.0004, 0.02, 300_000, 10_000


def run(options: Namespace) -> None:
    header("RR-POMDP: median squared error of the value", "LSTD", "LARS-TD", "PSTD", "PSTD2")
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for name, counts in STUDIES.items():
        row(name, *np.median([study(*counts, seed) for seed in seeds], axis=0).tolist())
    print()
    header("Optimal stopping", "Mean payoff", "Standard error")
    stopping(options.first_seed)


def study(good: int, noise: int, seed: int) -> list[float]:
    """1000 steps, with Gaussian bumps on windows of five as the features of histories and tests."""
    rng = np.random.default_rng(seed)
    seen = reduced_rank_hmm(1011, seed).observations
    windows = sliding_window_view(seen, 5)
    centres = windows[rng.integers(len(windows), size=good)] + rng.normal(0, 0.1, (good, 5))
    bumps = np.exp(-((windows[:, None] - centres) ** 2).sum(axis=2) / 4)
    past, future = (
        np.column_stack(
            [np.ones(len(bumps)), bumps, rng.normal(0, bumps.std(), (len(bumps), noise))]
        )
        for _ in range(2)
    )
    now = np.arange(1000)  # window t ends at step t + 4, and window t + 5 follows it
    moments = td.Moments.of(
        past[now], past[now + 1], 1.0 - seen[now + 5], future[now + 5], future[now + 6], 0.9
    )
    weights = td.lstd(moments), td.lars_td(moments, 11), td.pstd(moments, 3), td.pstd2(moments, 3)
    true = reduced_rank_values(seen, 0.9)[now + 4]
    return [float(((past[now] @ w - true) ** 2).mean()) for w in weights]


def stopping(seed: int) -> None:
    """Policy iteration on the value of holding on, for Tsitsiklis and Van Roy's derivative."""
    rng, discount = np.random.default_rng(seed), np.exp(-GROWTH)
    features = features_of(prices(rng, 1, STATES + 100)[0])
    payoff = features[:, 1].copy()
    mean = features.mean(axis=0)
    scale = features.std(axis=0)
    mean[0], scale[0] = 0, 1
    features = (features - mean) / scale
    now, after = features[:-6], features[1:-5]
    directed = np.where(np.arange(220) <= 1, 1, 0.1)[:, None]  # all but the payoff count little
    tests = np.vstack([directed * moment(features[k : k - 6], now) for k in range(1, 6)])
    own = moment(now, now)

    def iterate(method: Callable[[td.Moments], Array], count: int = 220) -> Array:
        stops = payoff[1:-5] >= 1.25
        for _ in range(8):
            following = discount * moment(after[:, :count] * ~stops[:, None], now[:, :count])
            reward = discount * moment(payoff[1:-5] * stops, now[:, :count])
            weights = method(
                td.Moments(
                    own[:count, :count], following, reward, tests[:, :count], tests[:, :count]
                )
            )
            stops = payoff[1:-5] >= after[:, :count] @ weights
        return np.pad(weights, (0, 220 - count))

    policies = {f"Threshold at {level}": np.eye(220)[0] * level for level in (1.25, 1.3)}
    policies |= {
        "LSTD, 16 features": iterate(td.lstd, 16),
        "LSTD, 220 features": iterate(td.lstd),
        "LARS-TD, 16 of 220": iterate(lambda m: td.lars_td(m, 16)),
        "PSTD, 220 to 16": iterate(lambda m: td.pstd(m, 16)),
    }
    weights = np.array(list(policies.values())).T / scale[:, None]
    paid = np.full((TRIALS, len(policies)), np.nan)
    weights[0] -= mean @ weights
    latest = prices(rng, TRIALS, 101)
    waiting = np.arange(TRIALS)
    day = 0
    while len(waiting):
        state = features_of(latest)[:, 0]
        sells = (state[:, 1:2] >= state @ weights) & np.isnan(paid[waiting])
        paid[waiting] = np.where(
            sells | (np.isnan(paid[waiting]) & (day > 5000)),
            discount**day * state[:, 1:2],
            paid[waiting],
        )
        going = np.isnan(paid[waiting]).any(axis=1)
        latest, waiting, day = latest[going], waiting[going], day + 1
        latest = np.hstack([latest[:, 1:], latest[:, -1:] + prices(rng, len(latest), 1)])
    for name, own_paid in zip(policies, paid.T, strict=True):
        row(name, f"{own_paid.mean():.4f}", f"{own_paid.std() / TRIALS**0.5:.4f}")


def prices(rng: np.random.Generator, runs: int, days: int) -> Array:
    """Logarithms of a geometric Brownian motion."""
    return np.cumsum(rng.normal(GROWTH - VOLATILITY**2 / 2, VOLATILITY, (runs, days)), axis=1)


def features_of(logs: Array) -> Array:
    """The 220 of thesis 12.1.2, for each day that has a hundred before it."""
    windows = sliding_window_view(logs, 101, axis=-1)
    x = np.exp((windows[..., 1:] - windows[..., :1]).astype(np.float32))
    legendre = (
        np.polynomial.legendre.legvander(np.arange(1, 101) / 50 - 1, 5)
        * np.sqrt(np.arange(6) + 0.5)
        / 100
    )
    shapes = (x - 1) @ legendre.astype(np.float32)
    payoff = x[..., -1:]
    extremes = np.stack([x.min(axis=-1) - 1, x.max(axis=-1) - 1], axis=-1)
    when = np.stack([x.argmin(axis=-1), x.argmax(axis=-1)], axis=-1)
    chosen = [
        np.ones_like(payoff),
        payoff,
        extremes,
        when,
        shapes[..., :4],
        payoff * extremes,
        payoff * shapes[..., :4],
    ]
    return np.concatenate(
        [*chosen, shapes[..., 4:], payoff * shapes[..., 4:], x, x**2], axis=-1, dtype=np.float32
    )
