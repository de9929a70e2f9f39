"""The analytic slopes against finite differences."""

import numpy as np

from spectral_slam_ros import BeaconMap, SlamSettings
from spectral_slam_ros.geometry.trajectory import Path
from spectral_slam_ros.slam.batch.estimate import Estimate
from spectral_slam_ros.slam.batch.problem import Graph, choose_keyframes
from spectral_slam_ros.slam.data.ranges import Readings
from spectral_slam_ros.slam.models.parameters import Parameters, Prior


def test_rows_predict_the_change_of_the_residuals(world):
    log, rng = world[0], np.random.default_rng(0)
    drive = Path.from_odometry(log.odometry_times, log.odometry)
    readings = Readings.along(drive, log)
    graph = Graph(drive, choose_keyframes(drive, readings), readings, np.ones(6, bool))
    parameters = Parameters(log.ids, rng.uniform(0.8, 1.2, 29))
    parameters.xy[:] += 30 * np.exp(1j * np.arange(6))
    before = Estimate(
        graph, drive.at(graph.times), parameters, Prior.of(log.ids, BeaconMap(), SlamSettings())
    )
    poses, border = rng.normal(0, 1e-6, 3 * len(graph.times)), rng.normal(0, 1e-6, 29)
    after = before.stepped(poses, border)

    ranges = graph.ranges.rows(before.sights, parameters, np.ones(len(readings)), np.ones(29, bool))
    np.testing.assert_allclose(
        -ranges.misses(poses, border), after.sights.residuals, rtol=0, atol=1e-9
    )
    odometry = graph.odometry.rows(*before.steps, np.ones(len(before.steps[0])))
    np.testing.assert_allclose(-odometry.misses(poses, border), after.steps[0], rtol=0, atol=1e-9)
