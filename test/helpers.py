"""Small tools that several tests share."""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from scipy import sparse

from spectral_slam_ros import BeaconMap, Experience, RangeLog, position_error, read_pomdp
from spectral_slam_ros.cli.main import main
from spectral_slam_ros.geometry.planar import points, rows
from spectral_slam_ros.planning.simulation import draw
from spectral_slam_ros.psr.discrete_model import DiscreteModel
from spectral_slam_ros.slam.data.beacon_map import Beacon
from spectral_slam_ros.slam.data.scoring import compare

needs_plaza = pytest.mark.skipif(not find_spec("gtsam"), reason="the Plaza logs ship with gtsam")


def run(*arguments):
    return main([str(argument) for argument in arguments])


def error(solution, truth):
    return position_error(solution.times, solution.poses, truth)


def to_truth(solution, truth):
    """The rigid fit on to the truth, for complex points."""
    fit = compare(solution.times, solution.poses, truth)[0]
    return lambda xy: points(fit(rows(xy).T).T)


def beacon_errors(solution, truth):
    fit = to_truth(solution, truth)
    return {n: abs(fit(b.xy) - complex(*truth.beacons[n])) for n, b in solution.map.beacons.items()}


def true_path(truth, times):
    return np.interp(times, truth.times, points(truth.path))


def survey(truth, count=None):
    return BeaconMap({name: Beacon(*xy) for name, xy in list(truth.beacons.items())[:count]})


def ids_of(log):
    return np.array(log.ids)[log.beacons]


def keeping(log, kept):
    """The log with only some of its ranges."""
    odometry = log.odometry_times, log.odometry
    return RangeLog.of(log.range_times[kept], ids_of(log)[kept], log.ranges[kept], *odometry)


def moving(log, truth, name, time, shift):
    """The log as if a beacon had been moved."""
    tag, beacon = true_path(truth, log.range_times), complex(*truth.beacons[name])
    after = (ids_of(log) == name) & (log.range_times > time)
    return replace(log, ranges=log.ranges + after * (abs(tag - beacon - shift) - abs(tag - beacon)))


def resetting(log, time):
    """The log as if the odometry had restarted from zero."""
    first, odometry = np.searchsorted(log.odometry_times, time), log.odometry.copy()
    xy = (points(odometry[first:]) - points(odometry[first])) * np.exp(-1j * odometry[first, 2])
    odometry[first:] = np.column_stack([xy.real, xy.imag, odometry[first:, 2] - odometry[first, 2]])
    return replace(log, odometry=odometry)


TIGER = """discount: 0.95
values: reward
states: left right
actions: listen open-left open-right
observations: hear-left hear-right
T: listen identity
T: open-left uniform
T: open-right uniform
O: * uniform
O: listen
0.85 0.15
0.15 0.85
R: listen : * : * : * -1
R: open-left : * : * : * 10
R: open-right : * : * : * 10
R: open-left : left : * : * -100
R: open-right : right : * : * -100
"""


def parsed(folder, text=TIGER):
    (folder / "model.pomdp").write_text(text)
    return read_pomdp(folder / "model.pomdp")


def random_pomdp(seed, states=3, actions=2, symbols=2, discount=0.8):
    """A model, and its tables T (A, S, S'), O (A, S', O) and R (A, S)."""
    rng = np.random.default_rng(seed)
    moves = rng.dirichlet(np.full(states, 0.4), (actions, states))
    sensors = rng.dirichlet(np.full(symbols, 0.4), (actions, states))
    rewards = rng.normal(size=(actions, states))
    names = [list(map(str, range(n))) for n in (actions, symbols)]
    start = rng.dirichlet(np.ones(states))
    model = DiscreteModel.from_pomdp(
        list(map(sparse.csr_matrix, moves)), sensors, rewards, start, discount, *names
    )
    return model, (moves, sensors, rewards)


def sampled(model, steps, episodes=1, seed=0, chances=None):
    """Experience of a model under random actions; `chances(last observations)` may weigh them."""
    rng, states = np.random.default_rng(seed), np.tile(model.start(), (episodes, 1))
    rows, seen, each = [], np.zeros(episodes, int), np.arange(episodes)
    for _ in range(steps):
        policy = (
            chances(seen)
            if chances
            else np.full((episodes, model.action_count), 1 / model.action_count)
        )
        actions = draw(policy, rng)
        seen = draw(model.expect(states, actions), rng)
        states = model.update(states, actions, seen)
        rows.append((seen, actions, policy[each, actions]))
    seen, actions, taken = (np.array(column).T.ravel() for column in zip(*rows, strict=True))
    return Experience.of(seen, actions, None, np.arange(len(seen)) % steps == 0, taken)
