from itertools import product

import numpy as np
import pytest
from helpers import parsed, random_pomdp, sampled
from scipy import sparse

from spectral_slam_ros import (
    Agent,
    Experience,
    InputError,
    LearnSettings,
    PlanSettings,
    learn,
    plan,
    read_pomdp,
)
from spectral_slam_ros.psr.discrete import HankelSVD
from spectral_slam_ros.psr.discrete_model import DiscreteModel
from spectral_slam_ros.psr.moments import Moments
from spectral_slam_ros.sim.pomdp import random_experience, true_return
from spectral_slam_ros.sim.systems import REDUCED_RANK_MOVES, reduced_rank_hmm


@pytest.mark.parametrize("seed", range(5))
def test_exact_moments_give_the_true_predictions(seed):
    model, (moves, sensors, _) = random_pomdp(seed)
    operators = [sensors[a, :, o, None] * moves[a].T for a, o in product(range(2), range(2))]
    words = [
        np.eye(3),
        *operators,
        *(second @ first for first, second in product(operators, operators)),
    ]
    tests = np.array([word.sum(axis=0) for word in words])
    histories = np.array([word @ model.start() / 4 for word in words[5:]]).T
    shifted = sparse.csr_matrix(np.vstack([tests @ operator @ histories for operator in operators]))
    hankel = HankelSVD(
        Moments(tests @ histories, shifted, tests @ model.start(), 2), np.zeros(2), 10
    )
    learned = DiscreteModel(hankel.model(3), model.alphabet, model.action_names, "")
    experience = sampled(model, 50)
    assert hankel.rank == 3
    for horizon in (1, 3):
        np.testing.assert_allclose(
            learned.predict(experience, horizon), model.predict(experience, horizon), atol=1e-8
        )


def test_prediction_matches_the_forward_algorithm():
    model, (moves, sensors, _) = random_pomdp(0)
    experience = sampled(model, 6, episodes=2)
    for t, predicted in enumerate(model.predict(experience, horizon=3)):
        belief = model.start()
        for step in range(t - t % 6, t + 1):
            action = experience.actions[step]
            belief = (
                belief
                @ moves[action]
                * (sensors[action, :, experience.observations[step]] if step <= t - 3 else 1)
            )
        np.testing.assert_allclose(predicted, belief @ sensors[action] / belief.sum())


def test_eigenvalues_converge_on_the_reduced_rank_hmm():
    true = np.sort(np.linalg.eigvals(REDUCED_RANK_MOVES).real)[1:]

    def error(steps, seed):
        model = learn(reduced_rank_hmm(steps, seed), LearnSettings(rank=3, window=3, polish=False))
        return abs(np.sort(np.linalg.eigvals(model.linear.transitions[0]).real) - true).max()

    small, large = (np.mean([error(steps, seed) for seed in range(3)]) for steps in (3000, 300_000))
    assert large < min(small / 3, 0.03)


@pytest.mark.parametrize("polish", [False, True])
def test_a_reactive_policy_does_not_bias_the_model(polish):
    model = random_pomdp(1)[0]
    experience = sampled(
        model, 20, 30_000, chances=lambda seen: np.array([[0.8, 0.2], [0.2, 0.8]])[seen]
    )
    learned, fresh = learn(experience, LearnSettings(polish=polish)), sampled(model, 20, 50, seed=1)
    assert abs(learned.predict(fresh) - model.predict(fresh)).mean() < 0.01


@pytest.mark.parametrize("polish", [False, True])
def test_closing_the_loop_in_tiger(tmp_path, polish):
    pomdp, patient = parsed(tmp_path), PlanSettings(time_limit=10)
    learned = learn(random_experience(pomdp, 500, 200), LearnSettings(polish=polish))
    earned, optimum = (
        true_return(pomdp, plan(model, patient))[0] for model in (learned, pomdp.model())
    )
    assert earned > (0.95 if polish else 0.85) * optimum


def test_rewards_tell_the_exits_of_4x3_apart(data):
    pomdp = read_pomdp(data / "pomdp/4x3.pomdp")
    assert true_return(pomdp, plan(learn(random_experience(pomdp, 2000, 100))))[0] > 0.95 * 1.89


def test_a_cue_is_remembered_to_the_end_of_a_random_walk():
    """A T-maze: reset shows which of the actions 2 and 3 pays, at the far end of a corridor."""
    rng, rows = np.random.default_rng(0), []
    while len(rows) < 12_000:
        arm, place, ended = rng.integers(2), 0, False
        rows.append((arm, -1, 0.0, False))
        while not ended:
            action = rng.integers(4)
            ended = action >= 2 and place == 5
            place = np.clip(place + (action == 0) - (action == 1), 0, 5)
            rows.append((2 + (place == 5), action, ended * (1 if action == 2 + arm else -1), ended))
    seen, actions, rewards, terminals = map(np.array, zip(*rows, strict=True))
    agent = Agent(plan(learn(Experience.of(seen, actions, rewards, terminals=terminals))))
    for arm in (0, 1):
        agent.reset(arm)
        place = 0
        for _ in range(20):
            if (action := agent.act()) >= 2 and place == 5:
                break
            place = np.clip(place + (action == 0) - (action == 1), 0, 5)
            agent.observe(action, 2 + (place == 5))
        assert (place, action) == (5, 2 + arm)


def test_more_states_than_the_highest_rank():
    """The action that pays is the card three back, so there are 64 states."""
    cards, actions = np.random.default_rng(0).integers(4, size=(2, 8000))
    agent = Agent(plan(learn(Experience.of(cards, actions, 1.0 * (actions == np.roll(cards, 3))))))
    for step, card in enumerate(cards[:40]):
        action = agent.act()
        assert step < 6 or action == cards[step - 3]
        agent.observe(action, card, 1.0 * (action == cards[step - 3]))


@pytest.mark.parametrize("polish", [False, True])
def test_nothing_is_earned_after_the_end(polish):
    """Action 1 pays 5 and ends the episode; action 0 pays 1, and can be repeated for ever."""
    actions = np.random.default_rng(0).integers(2, size=3000)
    steps = np.zeros(3000, int), actions, 1.0 + 4 * actions
    ending, endless = (
        Agent(plan(learn(Experience.of(*steps, terminals=ends), LearnSettings(polish=polish))))
        for ends in (actions == 1, None)
    )
    assert (ending.act(), ending.value()) == (0, pytest.approx(20, rel=0.05))
    assert (endless.act(), endless.value()) == (1, pytest.approx(100, rel=0.05))


def test_words_and_unseen_symbols():
    model = learn(Experience.of(["sun", "sun", "rain"] * 100))
    predicted = model.predict(Experience.of(["rain", "sun", "sun", "snow", "sun"]))
    assert predicted.argmax(axis=1)[1:].tolist() == [1, 1, 0, 1]


def test_too_little_is_refused():
    with pytest.raises(InputError, match="at least"):
        learn(Experience.of([0, 1, 0]))
    with pytest.raises(InputError, match="too short"):
        learn(Experience.of([0, 1] * 50, episode_starts=[True] * 100))
