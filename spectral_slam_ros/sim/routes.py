"""How a simulated robot moves. Points are complex numbers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import heading, points
from spectral_slam_ros.geometry.trajectory import accumulate
from spectral_slam_ros.geometry.vectors import wrap
from spectral_slam_ros.sim.worlds import World

AISLES = 4


class Route(NamedTuple):
    xy: Array
    yaw: Array
    slip: Array  # (T - 1,) what the wheels report of each step, less what the body did


def drive(world: World, times: Array, rng: np.random.Generator) -> Route:
    if world.route in ("stops", "aisles"):
        return _with_halts(world, times, rng)
    centre, travel = world.size * (0.5 + 0.5j), world.speed * times
    course = np.full(len(times), rng.uniform(-np.pi, np.pi))
    if world.route == "circle":
        radius = world.size * rng.uniform(0.2, 0.4)
        course += travel / radius
        xy = centre - 1j * radius * heading(course)
    elif world.route == "straight":
        xy = centre + (travel - travel[-1] / 2) * heading(course)
    else:
        xy = _between_waypoints(world, course, times[1], rng)
    spin = 2 * np.sin(times / 11) + 1 if world.sideways else 0
    return Route(xy, course + spin, np.zeros(len(times) - 1))


def aisle_centres(world: World) -> Array:
    return world.size * np.linspace(0.2, 0.8, AISLES)


def _between_waypoints(world: World, course: Array, dt: float, rng: np.random.Generator) -> Array:
    """Steer to one random waypoint after another. Fills in `course` and returns the positions."""
    xy = np.empty(len(course), complex)
    xy[0], goal = points(rng.uniform(0, world.size, (2, 2)))
    step, limit = world.speed * dt, world.turn_rate * dt
    for k in range(1, len(course)):
        while abs(goal - xy[k - 1]) < 2 * world.speed / world.turn_rate:
            goal = points(rng.uniform(0, world.size, 2))
        turn = max(-limit, min(limit, wrap(np.angle(goal - xy[k - 1]) - course[k - 1])))
        course[k] = course[k - 1] + turn
        xy[k] = xy[k - 1] + step * np.exp(1j * (course[k] - turn / 2))
    return xy


def _with_halts(world: World, times: Array, rng: np.random.Generator) -> Route:
    """Straight legs, some in reverse. Between them the robot halts, and turns on the spot."""
    dt, goals = times[1], _goals(world, rng)
    start, first_yaw = next(goals), rng.uniform(-np.pi, np.pi)
    here, yaw, eventful = start, first_yaw, False
    parts: list[Array] = []  # rows of step, turn and slip

    def move(seconds: float, step: complex = 0, turn: float = 0, slip: complex = 0) -> None:
        ticks = np.arange(0.5, max(seconds / dt, 1))
        pace = np.minimum(np.minimum(ticks, ticks[::-1]) * dt, 1.0)  # a second to speed up
        parts.append(np.outer(pace / pace.sum(), [step, turn, slip]))

    while (elapsed := sum(map(len, parts)) * dt) <= times[-1]:
        move(rng.uniform(0.5, 3))
        if not eventful and elapsed > (world.duration - world.parked) / 2:
            eventful, facing = True, np.exp(1j * yaw)
            shove = 1j * facing * world.shove
            move(world.spin, slip=facing * world.spin * world.speed)
            move(0.5, step=shove, slip=-shove)
            move(world.parked + 2)
            here += shove
        leg, reverse = next(goals) - here, rng.random() < 0.2
        turn = wrap(np.angle(leg) + np.pi * reverse - yaw)
        slide = world.skid * abs(turn) * complex(*rng.normal(size=2))
        move(abs(turn) / world.turn_rate + 1, slide, turn, -slide)
        move(abs(leg) / (world.speed * rng.uniform(0.7, 1.3)) + 1, step=leg)
        here, yaw = here + slide + leg, yaw + turn
    steps, turns, slip = np.concatenate(parts)[: len(times) - 1].T
    yaws = first_yaw + accumulate(turns.real)
    return Route(start + np.append(0, np.cumsum(steps)), yaws, slip * heading(-yaws[:-1]))


def _goals(world: World, rng: np.random.Generator) -> Iterator[complex]:
    centres, ends = aisle_centres(world), world.size * np.array([0.1, 0.9])
    aisle = int(rng.integers(AISLES))
    while world.route == "aisles":
        yield from (complex(end, centres[aisle]) for end in ends)
        aisle, ends = (aisle + int(rng.integers(1, AISLES))) % AISLES, ends[::-1]
    while True:
        yield complex(*world.size * rng.uniform(0.1, 0.9, 2))
