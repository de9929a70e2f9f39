"""Range errors that belong to a site, and so come back whenever the robot does."""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import points
from spectral_slam_ros.sim.routes import aisle_centres
from spectral_slam_ros.sim.worlds import World

WAVES = 24
CORRELATION_LENGTH = 3.0  # metres


def site_errors(
    world: World, tags: Array, yaw: Array, beacons: Array, heard: Array, rng: np.random.Generator
) -> Array:
    """For ranges from `tags`, facing `yaw`, to `beacons[heard]`. Points are complex numbers."""
    ends = beacons[heard]
    errors: Array = np.full(len(tags), world.common_offset)
    for _ in range(WAVES):  # random Fourier features of a Gaussian field for each beacon
        wave = points(rng.normal(0, 1 / CORRELATION_LENGTH, (len(beacons), 2)))[heard]
        phase = (wave.conj() * tags).real + rng.uniform(0, 2 * np.pi, len(beacons))[heard]
        errors += world.multipath * np.sqrt(2 / WAVES) * np.cos(phase)

    bearing, (first, second) = np.angle(ends - tags) - yaw, rng.uniform(0, 2 * np.pi, 2)
    errors += world.antenna_pattern * (np.cos(bearing + first) + np.cos(2 * bearing + second)) / 2

    for _ in range(world.walls):
        centre = complex(*rng.uniform(0.15, 0.85, 2)) * world.size
        half = world.size * rng.uniform(0.05, 0.15) * 1j ** int(rng.integers(2))
        errors += _crosses(tags, ends, centre, half) * rng.uniform(0.2, world.wall_excess)
    aisles = aisle_centres(world)
    for shelf in (aisles[1:] + aisles[:-1]) / 2:
        centre = complex(world.size / 2, shelf)
        errors += world.shelf_excess * _crosses(tags, ends, centre, 0.35 * world.size)
    return errors


def _crosses(starts: Array, ends: Array, centre: complex, half: complex) -> Array:
    """Whether each line of sight meets the segment from centre - half to centre + half."""
    start, end = (starts - centre) / half, (ends - centre) / half
    meets = start.real + (end - start).real * start.imag / ((start - end).imag + 1e-300)
    return (start.imag * end.imag < 0) & (abs(meets) < 1)
