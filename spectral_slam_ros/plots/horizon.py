"""Prediction error against the horizon, beside two baselines that need no model."""

import numpy as np
from matplotlib.figure import Figure

from spectral_slam_ros.plots.png import png
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.model import Predictor

MOST_STEPS = 5000


def error_by_horizon(model: Predictor, experience: Experience, longest: int) -> bytes:
    experience = experience[: min(MOST_STEPS, 50_000_000 // experience.observations[0].size + 2)]
    targets = model.targets(experience).astype(np.float32)
    states = model.filter(experience)
    longest = max(min(longest, experience.timestep.max()), 1)
    horizons = np.unique(np.geomspace(1, longest, 12).round().astype(int))
    errors: dict[str, list[float]] = {model.kind: [], "Mean": [], "Last": []}
    for horizon in horizons.tolist():
        known = experience.timestep >= min(horizon, experience.timestep.max())
        guesses = (
            model.predict(experience, horizon, states).reshape(targets.shape),
            targets.mean(axis=0),
            np.roll(targets, horizon, axis=0),
        )
        for curve, guess in zip(errors.values(), guesses, strict=True):
            curve.append(float(((guess - targets)[known] ** 2).mean()))
    figure = Figure(figsize=(7, 4.5), layout="tight")
    axes = figure.add_subplot(xlabel="horizon (steps)", ylabel="mean squared error")
    for name, curve in errors.items():
        axes.plot(horizons, curve, marker="o", label=name)
    axes.set_ylim(bottom=0)
    axes.legend()
    return png(figure)
