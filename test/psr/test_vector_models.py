from dataclasses import replace

import numpy as np
import pytest
from helpers import random_pomdp, sampled

from spectral_slam_ros import (
    Experience,
    InputError,
    LearnSettings,
    OnlineLearner,
    learn,
    plan,
    read_experience,
)
from spectral_slam_ros.formats.archive import model_bytes, model_from_bytes
from spectral_slam_ros.linalg.stability import spectral_radius
from spectral_slam_ros.psr.bayes_fitting import SufficientStatistics
from spectral_slam_ros.sim.systems import driven_pendulum, dynamic_texture, linear_system

KINDS = ("kalman", "feature", "kernel", "online", "narx")


@pytest.fixture(scope="module")
def models():
    training = driven_pendulum(3000, 0)
    return {
        kind: model_from_bytes(model_bytes(learn(training, LearnSettings(kind)))) for kind in KINDS
    }


def error(predicted, experience):
    return ((predicted - experience.observations)[30:] ** 2).mean()


@pytest.mark.parametrize("system", range(4))
def test_kalman_is_within_five_percent_of_the_true_filter(system):
    model = learn(linear_system(5000, 0, system)[0], LearnSettings("kalman"))
    fresh, ideal = linear_system(2000, 1, system)
    assert error(model.predict(fresh), fresh) < 1.05 * error(ideal, fresh)


def test_kalman_is_stable_on_scarce_data():
    years = (
        pytest.importorskip("statsmodels.datasets.sunspots")
        .load_pandas()
        .data["SUNACTIVITY"]
        .to_numpy()
    )
    cases = [(Experience.of(years[first : first + 30]), 7) for first in range(0, 270, 15)]
    cases += [(dynamic_texture(120, 0), rank) for rank in (10, 40)]
    radii = np.array(
        [
            [
                spectral_radius(learn(e, LearnSettings("kalman", rank, stable=s)).dynamics)
                for s in (False, True)
            ]
            for e, rank in cases
        ]
    )
    assert radii[:, 0].max() > 1 > radii[:, 1].max()


@pytest.mark.parametrize("kind", KINDS[1:4])
def test_nonlinear_models_halve_the_linear_error(models, kind):
    fresh = driven_pendulum(1500, 1)
    own, linear = (error(models[k].predict(fresh, 10), fresh) for k in (kind, "kalman"))
    assert own < 0.5 * linear


@pytest.mark.parametrize("kind", KINDS)
def test_filters_stay_finite_on_wild_data(models, kind):
    rng = np.random.default_rng(0)
    wild = Experience.of(rng.standard_cauchy((3000, 2)) * 100, rng.standard_cauchy(3000) * 100)
    assert np.isfinite(models[kind].predict(wild, 5)).all()


@pytest.mark.parametrize("kind", KINDS)
def test_predictions_use_only_what_the_horizon_allows(models, kind):
    fresh = driven_pendulum(40, 1)
    changed = replace(fresh, observations=fresh.observations + (np.arange(40) >= 20)[:, None])
    one, two = (models[kind].predict(experience, 4) for experience in (fresh, changed))
    assert np.flatnonzero(abs(one - two).max(axis=1) > 1e-9)[0] == 24
    np.testing.assert_allclose(models[kind].simulate(fresh.actions[:4]), one[:4], atol=1e-9)


def test_misuse_is_named(models):
    with pytest.raises(InputError, match="a finite set of actions"):
        plan(models["kernel"])
    with pytest.raises(InputError, match="shape"):
        models["feature"].predict(Experience.of(np.ones((5, 3)), np.ones(5)))


def clean_car(steps, seed):
    """A car in a valley, seen without noise, under held pushes. Reset puts it anywhere."""
    rng, rows = np.random.default_rng(seed), []
    for step, push in enumerate(rng.integers(3, size=steps).repeat(5)[:steps].tolist()):
        if step % 100 == 0:
            place, speed, push = rng.uniform(-1, 0), 0.0, -1
        else:
            speed += 0.001 * (push - 1) - 0.0025 * np.cos(3 * place)
            place += speed
        rows.append((place, push, step % 100 == 0))
    places, pushes, starts = map(np.array, zip(*rows, strict=True))
    return Experience.of(places, pushes, None, starts)


@pytest.mark.parametrize("kind", KINDS)
def test_clean_signals_are_tracked_from_the_first_steps(kind):
    fresh = clean_car(1000, 1)
    errors = learn(clean_car(2000, 0), LearnSettings(kind)).predict(fresh) - fresh.observations
    last = np.diff(fresh.observations, prepend=0)
    for steps in (fresh.timestep >= 12, (fresh.timestep >= 2) & (fresh.timestep < 12)):
        assert errors[steps].std() < 0.1 * last[steps].std()


def test_kalman_learns_a_plant_that_really_is_unstable():
    rng = np.random.default_rng(0)
    pushes, levels = rng.normal(size=(60, 30)), np.zeros((60, 31))
    for step in range(30):
        levels[:, step + 1] = 1.1 * levels[:, step] + pushes[:, step] + rng.normal(0, 0.1, 60)
    runs = Experience.of(levels[:, 1:].ravel(), pushes.ravel(), None, np.arange(1800) % 30 == 0)
    model = learn(runs, LearnSettings("kalman"))
    assert spectral_radius(model.dynamics) == pytest.approx(1.1, abs=0.01)


@pytest.mark.parametrize(("plant", "volts"), [("silverbox", 0.0004), ("tanks", 0.65)])
def test_the_default_simulates_measured_plants(data, plant, volts):
    training, test = (read_experience(data / f"sysid/{plant}_{p}.csv") for p in ("train", "test"))
    model = learn(training[:8000])
    simulated = model.simulate(test.actions[50:], model.filter(test[:51])[50])
    assert np.sqrt(((simulated - test.observations[50:]) ** 2).mean()) < volts


def test_the_score_tells_two_systems_apart(models):
    other = learn(driven_pendulum(2000, 0, damping=2.0), LearnSettings("kernel"))
    for seed in range(1, 5):
        for damping, first in ((0.5, True), (2.0, False)):
            fresh = driven_pendulum(300, seed, damping=damping)
            assert (models["kernel"].score(fresh) > other.score(fresh)) == first


@pytest.mark.parametrize(
    ("kind", "steps", "tolerance"), [("feature", 60_000, 0.012), ("kernel", 6000, 0.045)]
)
def test_on_symbols_they_agree_with_the_discrete_learner(kind, steps, tolerance):
    true = random_pomdp(2)[0]
    training, fresh = sampled(true, 200, steps // 200), sampled(true, 100, 10, seed=1)
    ours, discrete = (
        learn(training, LearnSettings(k, polish=False)).predict(fresh) for k in (kind, "discrete")
    )
    assert abs(ours - discrete)[fresh.timestep > 5].mean() < tolerance


def test_bayes_rule_on_indicators_is_the_discrete_update():
    """Sufficient statistics of the exact beliefs give back the exact filter."""
    from spectral_slam_ros.psr.bayes import ObservationFeatures
    from spectral_slam_ros.psr.bayes_fitting import regress_operators
    from spectral_slam_ros.psr.feature import FeatureModel
    from spectral_slam_ros.psr.preprocessing import Preprocessor

    true, rng = random_pomdp(2)[0], np.random.default_rng(0)
    fresh = sampled(true, 30)
    preprocessor = Preprocessor.fit(fresh, LearnSettings())
    features = ObservationFeatures.fit(preprocessor.observations(fresh.observations), True, rng)
    moments = SufficientStatistics(3, 1, 2)
    beliefs = np.vstack([true.start(), *[rng.dirichlet(np.ones(3), 1)[0] for _ in range(5)]])
    beliefs = np.vstack(
        [beliefs, 2 * true.start() - beliefs[1:]]
    )  # so that their mean is the start
    for belief in beliefs:
        for action, symbol in np.ndindex(2, 2):
            after = true.linear.by_action[action][3 * symbol : 3 * symbol + 3] @ belief
            one, part = np.array([1.0]), SufficientStatistics(3, 1, 2)
            states = [np.append(one, b[:2])[None] for b in (belief, after / after.sum())]
            part.add(
                states[0],
                preprocessor.actions(np.array([action])),
                features(preprocessor.observations(np.array([symbol]))),
                states[1],
            )
            for name in ("gram", "cross", "feature_products", "count"):
                setattr(moments, name, getattr(moments, name) + after.sum() * getattr(part, name))
    model = replace(
        regress_operators(FeatureModel, preprocessor, features, moments, 1e-13),
        shrinkage=1e-8,
        max_norm=1e9,
    )
    np.testing.assert_allclose(model.predict(fresh), true.predict(fresh), atol=1e-5)


def test_online_equals_batch_when_nothing_is_truncated():
    stream = driven_pendulum(1200, 0)
    fresh = driven_pendulum(100, 1)
    settings = LearnSettings("online", 12, 3, feature_count=12)
    batch = OnlineLearner(stream[:300], settings)
    stepwise = OnlineLearner(stream[:300], settings, block=40)
    batch.add(stream[300:])
    for step in range(300, len(stream)):
        stepwise.add(stream[step : step + 1])
    np.testing.assert_allclose(
        stepwise.model().predict(fresh, 3), batch.model().predict(fresh, 3), atol=1e-3
    )
    np.testing.assert_allclose(stepwise.svd.values, batch.svd.values, rtol=1e-4, atol=1e-6)
