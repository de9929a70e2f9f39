import numpy as np

from spectral_slam_ros import Experience, LearnSettings, learn, plan
from spectral_slam_ros.planning.agent import AgentBatch


def test_a_cycle_of_any_length_is_noticed():
    """Action 0 leads along a chain to a reward, and action 1 straight to a smaller one."""
    rng, place, rows = np.random.default_rng(0), 0, []
    for action in rng.random(4000) < 0.1:
        place = 10 if action else (place + 1) % 11 if place < 9 else 0
        rows.append((place, int(action), 0.01 * action + (place == 9)))
    policy = plan(learn(Experience.of(*map(np.array, zip(*rows, strict=True)))))
    for period in (4, 7):  # now the chain turns back before its end
        agent, taken = AgentBatch(policy, 1), []
        for step in range(60):
            agent.observe(np.zeros(1, int), np.array([step % period]), np.zeros(1))
            taken.append(agent.act()[0])
        assert not any(taken[:11]) and any(taken)


def test_a_shortcut_that_has_closed_is_given_up():
    """On a ring of six places, place 0 pays. Both ways were open while it learned."""
    actions = np.random.default_rng(0).integers(2, size=1000)
    places = np.cumsum(2 * actions - 1) % 6
    policy = plan(learn(Experience.of(places, actions, 1.0 * (places == 0)), LearnSettings()))

    def arrives(escape):
        agent, action, place = AgentBatch(policy, 1, escape), np.array([-1]), np.array([1])
        for _ in range(80):
            agent.observe(action, place, np.zeros(1))
            action = agent.act()
            place = np.maximum(place + 2 * action - 1, 1) % 6
            if place[0] == 0:
                return True
        return False

    assert arrives(escape=True) and not arrives(escape=False)
