"""Mend the stretches of a path that a good map disagrees with.

A start can go wrong locally, most often at the ends of a drive, where no turn shows which side
the beacons are on. By then the rest has given a map, and the robot can be found in it.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Path
from spectral_slam_ros.slam.batch.gauss_newton import Fit
from spectral_slam_ros.slam.init.relocalization import locate
from spectral_slam_ros.slam.init.spectral import Start
from spectral_slam_ros.slam.models.noise import OUTLIER

STRETCH = 40  # ranges


def repaired(fit: Fit) -> Start | None:
    """The fit's path, with its bad stretches located afresh.

    None if there are none, or too many.
    """
    estimate = fit.estimate
    drive, readings, keys = estimate.graph.drive, estimate.graph.readings, estimate.keys
    if len(readings) < 10 * STRETCH:
        return None
    misfit = estimate.squared_errors(fit.noise)[0] > OUTLIER**2
    bad = np.convolve(misfit, np.ones(STRETCH) / STRETCH, "same") > 0.25 + 2 * misfit.mean()
    bad = np.convolve(bad, np.ones(4 * STRETCH), "same") > 0  # it went wrong before it showed
    if not 0 < bad.mean() < 0.3:
        return None

    prior = replace(estimate.prior.copy(), mean=estimate.parameters)
    prior.variance.xy[estimate.heard] = fit.noise.range**2 * (1 + 1j)
    poses = [keys[np.interp(keys.times, readings.times, bad) == 0]]
    for last in np.flatnonzero(bad)[:: STRETCH // 2]:
        heard = readings[max(last - STRETCH, 0) : last + 1]
        stretch = drive.spanning(heard.times)
        with suppress(NotObservable):
            poses.append(locate(stretch, heard, prior, fit.noise).pose(stretch.times[-1]))
    path = drive.through(Path.joined(poses))
    return Start("a repair", path, anchored=True, parameters=estimate.parameters)
