"""The thesis's Figure 8.1 for any model: what it sees, its state space, and its values."""

from itertools import islice
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.planning.embedding import StateEmbedding
from spectral_slam_ros.planning.planner import Policy
from spectral_slam_ros.planning.simulation import greedy, rollout
from spectral_slam_ros.plots.png import png
from spectral_slam_ros.psr.model import Predictor


def state_space(
    model: Predictor, route: Array | None = None, policy: Policy | None = None
) -> bytes:
    """With a `route` of states from the data, or with a policy's values and routes."""
    embedding = StateEmbedding.of(model)
    pictures = getattr(model, "pictures", None)
    panels = 1 + (pictures is not None) + (policy is not None)
    figure = Figure(figsize=(5.5 * panels, 5.2), layout="tight")
    places = iter(figure.add_gridspec(1, panels))

    def space(title: str) -> Any:
        return figure.add_subplot(next(places), projection="3d", title=title)

    stay = np.zeros(len(embedding.states), int)
    if pictures is None:
        colours = np.argmax(model.linear.probabilities(embedding.states, stay), axis=1)
    else:
        scale = max(float(pictures.max()), 1e-9)
        states = np.pad(
            embedding.states, ((0, 0), (0, len(model.start()) - len(embedding.states.T)))
        )
        colours = np.clip(model.expect(states, stay).mean(axis=(1, 2)) / scale, 0, 1) * np.ones(3)
        axes = figure.add_subplot(next(places), title="Typical views", xticks=[], yticks=[])
        axes.imshow(np.clip(_mosaic(pictures) / scale, 0, 1) * np.ones(3))

    axes = space("States, by what they expect to see")
    axes.scatter(*embedding.points.T, c=colours, depthshade=False)
    if route is not None:
        axes.plot(
            *embedding.project(model.beliefs(route)).T,
            color="black",
            linewidth=1,
            label="a stretch of the data",
        )
        axes.legend()
    if policy:
        axes, rng = space("Values, and routes under the policy"), np.random.default_rng(0)
        dots = axes.scatter(
            *embedding.points.T, c=policy.values(embedding.states), depthshade=False
        )
        figure.colorbar(dots, shrink=0.6)
        starts = embedding.states[rng.integers(len(embedding.states), size=4)]
        steps = rollout(policy.linear, greedy(policy.vectors), starts, rng)
        for states in np.stack([states for states, _ in islice(steps, 25)], axis=1):
            axes.plot(*embedding.project(states).T, color="crimson", linewidth=1)
    return png(figure)


def _mosaic(pictures: Array) -> Array:
    side = min(int(np.ceil(np.sqrt(len(pictures)))), 6)
    chosen = pictures[np.linspace(0, len(pictures) - 1, side * side).astype(int)]
    framed = np.pad(chosen, ((0, 0), (0, 1), (0, 1), (0, 0)), constant_values=pictures.max())
    rows = framed.reshape(side, side, *framed.shape[1:])
    return np.vstack([np.hstack(list(row)) for row in rows])
