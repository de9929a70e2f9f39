from dataclasses import replace
from itertools import count, islice

import numpy as np
import pytest
from helpers import TIGER, parsed, random_pomdp
from scipy import sparse

from spectral_slam_ros import Agent, InputError, PlanSettings, plan, read_pomdp
from spectral_slam_ros.planning.backup import AlphaVectors
from spectral_slam_ros.planning.exact import value_iteration
from spectral_slam_ros.psr.discrete_model import DiscreteModel
from spectral_slam_ros.sim.pomdp import true_return

PATIENT = 120  # seconds; these problems converge long before


def expectimax(tables, belief, depth, discount):
    moves, sensors, rewards = tables
    values = rewards @ belief
    for action, symbol in np.ndindex(sensors.shape[::2]) if depth > 1 else ():
        after = belief @ moves[action] * sensors[action, :, symbol]
        values[action] += discount * expectimax(tables, after, depth - 1, discount)
    return values.max()


@pytest.mark.parametrize("seed", range(4))
def test_exact_value_iteration_equals_a_search_of_the_tree(seed):
    model, tables = random_pomdp(seed)
    steps = value_iteration(
        model.linear, lambda: None, AlphaVectors(np.zeros((1, 3)), np.zeros(1, int))
    )
    *_, vectors = islice(steps, 6)
    for belief in np.random.default_rng(seed).dirichlet(np.ones(3), 5):
        assert (vectors.weights @ belief).max() == pytest.approx(
            expectimax(tables, belief, 5, 0.8), abs=1e-5
        )


@pytest.mark.parametrize("seed", range(6))
def test_point_based_planners_reach_the_exact_value(seed):
    model = random_pomdp(seed, discount=0.6)[0]
    exact, *others = (plan(model, PlanSettings(m, PATIENT)) for m in ("exact", "perseus", "pbvi"))
    for policy in others:
        assert policy.ending == exact.ending == "converged"
        assert policy.value() == pytest.approx(exact.value(), abs=1e-3)
        assert policy.upper >= exact.value() - 1e-6


@pytest.mark.parametrize(
    ("name", "optimum"),
    [
        ("tiger", 19.3716),
        ("shuttle", 32.8894),
        ("paint", 3.2941),
        ("cheese", 3.4858),
        ("4x3", 1.8904),
        ("heavenhell", 8.641),
    ],
)
def test_classic_files_against_sarsop_and_the_hidden_state(data, name, optimum):
    pomdp = read_pomdp(data / f"pomdp/{name}.pomdp")
    policy = plan(pomdp.model(), PlanSettings(time_limit=PATIENT))
    assert policy.value() == pytest.approx(optimum, abs=0.01)
    assert policy.ending == "converged"
    assert optimum - 0.001 <= policy.upper <= optimum + 0.02
    for mean, error in (policy.simulate(), true_return(pomdp, policy, 500)):
        assert mean == pytest.approx(policy.value(), abs=4 * error + policy.gap + 1e-3)


@pytest.mark.parametrize(
    ("name", "lower", "upper"),
    [("hallway2", 0.346, 0.861), ("tag", -6.215, -1.889), ("aloha_10", 535.07, 544.87)],
)
def test_an_early_value_is_a_lower_bound(data, name, lower, upper):
    pomdp = read_pomdp(data / f"pomdp/{name}.pomdp")
    policy = plan(pomdp.model(), PlanSettings(time_limit=0.3))
    mean, error = true_return(pomdp, policy, 100)
    assert policy.ending == "time limit"
    assert policy.value() < min(upper, mean + 4 * error)
    assert policy.upper > max(lower, mean - 4 * error)


@pytest.mark.parametrize("steps", [25, 27, 30])
def test_a_policy_that_is_cut_short_earns_what_it_promises(data, steps):
    """Just after a pruning, the vectors that are left cover only the beliefs seen so far."""
    pomdp, reports = read_pomdp(data / "pomdp/tag.pomdp"), count(1)

    def interrupt(_):
        if next(reports) == steps:
            raise KeyboardInterrupt

    policy = plan(pomdp.model(), PlanSettings(time_limit=PATIENT), interrupt)
    mean, error = true_return(pomdp, policy, 100)
    assert policy.ending == "interrupted" and policy.value() < mean + 4 * error


def test_a_long_walk_to_read_a_sign_pays():
    """Two doors are at cell 0, and the sign that tells them apart is 25 cells away."""
    cells, discount = 26, 0.99
    end = 2 * cells  # the states are (world, cell), and then this one
    moves, rewards = np.zeros((4, end + 1, end + 1)), np.zeros((4, end + 1))
    for state, step in np.ndindex(end, 2):
        world, cell = divmod(state, cells)
        moves[step, state, world * cells + np.clip(cell + 2 * step - 1, 0, cells - 1)] = 1
    moves[2:, :, end] = moves[:, end, end] = 1
    rewards[2:, [0, cells]] = [[1, -1], [-1, 1]]
    sensors = np.eye(cells + 2)[[*range(cells), *range(cells - 1), cells, cells + 1]]
    start = np.bincount([0, cells], minlength=end + 1) / 2
    names = [list(map(str, range(count))) for count in (4, cells + 2)]
    transitions = list(map(sparse.csr_matrix, moves))
    model = DiscreteModel.from_pomdp(
        transitions, np.array([sensors] * 4), rewards, start, discount, *names
    )
    policy = plan(model, PlanSettings(time_limit=PATIENT))
    assert policy.ending == "converged"
    assert policy.value() == pytest.approx(discount**50, rel=1e-3)


def test_planning_is_seeded(tmp_path):
    one, two = (plan(parsed(tmp_path).model(), PlanSettings(time_limit=PATIENT)) for _ in range(2))
    np.testing.assert_array_equal(one.vectors.weights, two.vectors.weights)


def test_ctrl_c_keeps_the_best_so_far(tmp_path):
    stages = []

    def interrupt(stage):
        stages.append(stage)
        if len(stages) == 20:
            raise KeyboardInterrupt

    policy = plan(parsed(tmp_path).model(), progress=interrupt)
    assert policy.ending == "interrupted"
    assert -20 < policy.value() < 19.3721


@pytest.mark.parametrize("seed", range(5))
def test_values_stay_bounded_with_negative_probabilities(seed):
    model = random_pomdp(seed, 4, 2, 3, 0.95)[0]
    noise = np.random.default_rng(seed).normal(0, 0.15, model.linear.operators.shape)
    model = replace(model, linear=replace(model.linear, operators=model.linear.operators + noise))
    policy = plan(model, PlanSettings(time_limit=0.2))
    low, high = model.linear.value_range
    assert model.linear.signed
    assert low - 1e-6 <= (policy.vectors.weights @ model.start()).max() <= high
    assert low <= policy.simulate()[0] <= high


def test_a_discount_of_one_is_refused(tmp_path):
    with pytest.raises(InputError, match="--discount"):
        plan(parsed(tmp_path, TIGER.replace("0.95", "1")).model())


def test_the_agent_listens_then_opens(tmp_path):
    agent = Agent(plan(parsed(tmp_path).model(), PlanSettings(time_limit=PATIENT)))
    actions = []
    for observation in (0, "hear-left"):
        actions.append(agent.act())
        agent.observe("listen", observation, -1)
    assert [*actions, agent.act()] == [0, 0, 2]
    np.testing.assert_allclose(agent.state, np.array([0.85, 0.15]) ** 2 / 0.745)
    agent.reset()
    assert agent.value() == pytest.approx(19.3716, abs=0.01)


def test_the_agent_recovers_from_the_impossible(tmp_path):
    agent = Agent(plan(parsed(tmp_path, TIGER.replace("0.85", "1").replace("0.15", "0")).model()))
    for observation, action in ((0, 2), (1, 1), (7, 1)):
        agent.observe(0, observation, -1)
        assert agent.act() == action
