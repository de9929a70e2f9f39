"""From a start to an optimum: place the beacons, refine, and place again those that were wrong."""

from dataclasses import dataclass, replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.planar import Motion, heading, square
from spectral_slam_ros.geometry.trajectory import Path
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.batch.estimate import Estimate
from spectral_slam_ros.slam.batch.gauss_newton import Fit, refine
from spectral_slam_ros.slam.batch.problem import Graph, choose_keyframes
from spectral_slam_ros.slam.data.ranges import Readings, deviation
from spectral_slam_ros.slam.init.multilateration import Placements, multilaterate
from spectral_slam_ros.slam.init.spectral import Start
from spectral_slam_ros.slam.models.noise import Noise, gentle_cost
from spectral_slam_ros.slam.models.parameters import (
    GYRO_BIAS,
    RANGE_SCALE,
    WHEEL_GAIN,
    Parameters,
    Prior,
)
from spectral_slam_ros.slam.selection.calibration import richer_prior

FEWEST_RANGES = 8  # to place a beacon
SAMPLE = 200  # ranges a beacon; more would not change which side it is placed on
TOO_STILL = "the robot has hardly moved; drive a few metres, with a turn"


@dataclass(frozen=True)
class Trial:
    """Each beacon, placed afresh from a sample of its ranges along an estimated path."""

    beacons: Array  # those with ranges in the sample
    runs: Runs
    tags: Array
    ranges: Array  # along the floor
    variance: Array
    found: Placements

    def distances(self, xy: Array) -> Array:
        return abs(self.tags - self.runs.spread(xy))

    def cost(self, xy: Array) -> Array:
        return self.runs.sum(gentle_cost((self.distances(xy) - self.ranges) ** 2 / self.variance))

    @property
    def usable(self) -> Array:
        """Whether the ranges hold a beacon to an arc much shorter than its ring."""
        tight = self.found.variance < 0.1 * self.runs.mean(self.ranges**2)
        return tight & (self.runs.sizes >= FEWEST_RANGES)


class Fitter:
    """Fits one log under one prior, from any start."""

    def __init__(self, drive: Path, readings: Readings, plausible: Readings, prior: Prior) -> None:
        self.drive, self.readings, self.prior = drive, readings, prior
        self._times = choose_keyframes(drive, readings)
        self._plausible = plausible
        self._sample = plausible.thinned(SAMPLE)
        self._reviewed: tuple[Fit, Trial] | None = None

    def after(self, moved: dict[int, float]) -> "Fitter":
        """The same log, with all forgotten of some beacons from before they were moved."""
        first = self.readings.times[0]
        fitter = self.without([(b, first, np.nextafter(t, -np.inf)) for b, t in moved.items()])
        fitter.prior = self.prior.copy()
        fitter.prior.variance.xy[list(moved)] = complex(np.inf, np.inf)
        return fitter

    def without(self, spells: list[tuple[int, float, float]]) -> "Fitter":
        """The same log, less some beacons' readings between two times."""

        # Complex numbers sort by beacon, then time, so a reading in a spell follows an odd edge.
        spans = ((beacon, np.nextafter(first, -np.inf), last) for beacon, first, last in spells)
        edges = [beacon + 1j * time for beacon, *ends in spans for time in ends]

        def rest(readings: Readings) -> Readings:
            return readings[np.searchsorted(edges, readings.beacons + 1j * readings.times) % 2 == 0]

        return Fitter(self.drive, rest(self.readings), rest(self._plausible), self.prior)

    def fit(self, start: Start, noise: Noise) -> Fit:
        estimate = self.begin(start, noise, self._times)
        rough = start.noise is None  # an earlier solve is near enough for the sharp loss
        if rough:
            noise = replace(noise, range=max(noise.range, deviation(estimate.sights.residuals)))
        fit = self.descend(estimate, noise, gentle=rough)
        while richer := richer_prior(fit):
            fit = self.descend(replace(fit.estimate, prior=richer), fit.noise)
        return fit

    def descend(self, estimate: Estimate, noise: Noise, gentle: bool = False) -> Fit:
        fit = refine(estimate, noise, gentle)
        for _ in range(4):
            if not (replaced := self._replaced(fit)):
                break
            fit = refine(replaced, fit.noise, gentle=True)
        return fit

    def begin(self, start: Start, noise: Noise, times: Array) -> Estimate:
        """A start as an estimate: in the prior's metre and frame, with every beacon placed."""
        prior, keys = self.prior, start.path.at(times)
        parameters = (start.parameters or prior.mean).copy()
        if start.parameters is None:
            parameters.values[[RANGE_SCALE, WHEEL_GAIN]] = start.range_scale, 1.0
            parameters.values[GYRO_BIAS] = self.drive.drift_from(keys)
        trial = self.try_beacons(keys, parameters, noise)
        placed = np.zeros(len(parameters.ids), bool)
        placed[trial.beacons], parameters.xy[trial.beacons] = trial.usable, trial.found.best
        if start.beacons is not None:
            np.copyto(parameters.xy, start.beacons, where=~np.isnan(start.beacons))

        stretch, motion, common = 1.0, Motion(), prior.known & placed
        if not start.anchored and common.any():
            stretch, motion = _similarity(parameters.xy[common], prior.mean.xy[common])
        if prior.variance.values[RANGE_SCALE] == 0:
            stretch = parameters.values[RANGE_SCALE] / prior.mean.values[RANGE_SCALE]
        keys = replace(keys, xy=keys.xy * stretch).moved(motion)
        parameters.xy[:] = np.where(prior.known, prior.mean.xy, motion(parameters.xy * stretch))
        parameters.values[[RANGE_SCALE, WHEEL_GAIN]] *= 1 / stretch, stretch
        np.copyto(parameters.values, prior.mean.values, where=prior.variance.values == 0)
        return Estimate(self._graph(times, placed | prior.known), keys, parameters, prior)

    def review(self, fit: Fit) -> Trial:
        """The beacons placed afresh along a fit's path. The verdict asks again, so it is kept."""
        if self._reviewed is None or self._reviewed[0] is not fit:
            trial = self.try_beacons(fit.estimate.keys, fit.estimate.parameters, fit.noise)
            self._reviewed = fit, trial
        return self._reviewed[1]

    def try_beacons(self, keys: Path, parameters: Parameters, noise: Noise) -> Trial:
        sample = self._sample
        at = self.drive.at(np.union1d(sample.times, keys.times)).through(keys).at(sample.times)
        tags = at.xy + heading(at.yaw) * parameters.tag
        runs = Runs(sample.beacons)
        ranges = parameters.flat_ranges(sample.beacons, sample.ranges)
        variance = noise.range**2 + sample.slack
        found = multilaterate(runs, tags, ranges, variance)
        return Trial(runs.keys, runs, tags, ranges, variance, found)

    def _replaced(self, fit: Fit) -> Estimate | None:
        """The estimate with beacons moved to better places, if there are any."""
        estimate, trial = fit.estimate, self.review(fit)
        parameters = estimate.parameters.copy()
        heard = estimate.heard.copy()
        present = parameters.xy[trial.beacons]
        blur = trial.found.variance + fit.noise.range**2
        elsewhere = square(trial.found.best - present) > 4 * blur
        better = elsewhere & (trial.found.cost < trial.cost(present) - 5)
        move = trial.usable & (better | ~heard[trial.beacons]) & ~self.prior.known[trial.beacons]
        if not move.any():
            return None
        parameters.xy[trial.beacons[move]] = trial.found.best[move]
        heard[trial.beacons[move]] = True
        return replace(estimate, graph=self._graph(self._times, heard), parameters=parameters)

    def _graph(self, times: Array, placed: Array) -> Graph:
        heard = placed & (np.bincount(self.readings.beacons, minlength=len(placed)) > 0)
        if heard.sum() < 2:
            raise NotObservable(TOO_STILL)
        return Graph(self.drive, times, self.readings, heard)


def _similarity(source: Array, target: Array) -> tuple[float, Motion]:
    """The stretch, then motion, that bring points on to others. One point gives only a shift."""
    sizes = source.std(), target.std()
    stretch = float(np.clip(sizes[1] / sizes[0], 0.5, 2)) if min(sizes) > 0 else 1.0
    return stretch, Motion.fit(source * stretch, target)
