"""report.png: the map and the paths, and the range residuals by beacon."""

import warnings

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import points
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.plots.png import png
from spectral_slam_ros.slam.data.log import RangeLog, Truth
from spectral_slam_ros.slam.data.odometry import dead_reckoning
from spectral_slam_ros.slam.data.scoring import compare_solution
from spectral_slam_ros.slam.data.solution import Solution
from spectral_slam_ros.slam.models.losses import robust_deviation

MOST_POINTS = 20_000
ESTIMATE, TRUTH, RECKONED, BEACON = "#1f6fd0", "#2ca05a", "#b8b8b8", "#d9531e"


def report(solution: Solution, log: RangeLog, truth: Truth) -> bytes:
    """The picture, as a PNG."""
    # A beacon id that the font lacks is no reason to warn.
    with rc_context({"font.size": 9}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(12, 6.2))
        _draw_map(figure.add_axes((0.06, 0.08, 0.5, 0.86)), solution, log, truth)
        spatial = solution.map.dimension == 3
        _draw_residuals(
            figure.add_axes((0.64, 0.08, 0.34, 0.52 if spatial else 0.86)), solution, log
        )
        if spatial:
            _draw_height(figure.add_axes((0.64, 0.7, 0.34, 0.24)), solution, truth)
        return png(figure)


def _draw_map(axes: Axes, solution: Solution, log: RangeLog, truth: Truth) -> None:
    path = points(solution.poses)
    title = f"{len(solution.beacons)} beacons mapped"
    _line(axes, path, color=ESTIMATE, label="estimate", zorder=3)
    if comparison := compare_solution(solution, truth):
        to_map, size = comparison[0].inverse(), len(comparison[0].translation)
        title = f"{title}, position error {comparison[1]:.3g} m"
        true_path = points(to_map(truth.positions[:size]).T)
        _line(axes, true_path, color=TRUTH, label="truth", linewidth=2.4, alpha=0.5)
        places = np.reshape([truth.beacon(name, size) for name in truth.beacons], (-1, size))
        true_beacons = points(to_map(places.T).T)
        _line(axes, true_beacons, color=TRUTH, marker="+", linestyle="", markersize=14)
    for name, beacon in solution.map.beacons.items():
        length, width, angle = beacon.ellipse()
        at = beacon.x, beacon.y
        axes.add_patch(
            Ellipse(at, length, width, angle=np.degrees(angle), alpha=0.4, color=BEACON, zorder=4)
        )
        axes.annotate(
            _literal(name), at, (6, 6), textcoords="offset points", color=BEACON, zorder=5
        )
    beacons = points(np.array(list(solution.beacons.values())))
    _line(axes, beacons, color=BEACON, marker="^", linestyle="", label="beacons", zorder=4)
    if len(log.odometry_times) > 1:
        odometry = dead_reckoning(log.odometry_times, log.odometry)
        odometry = odometry.moved(odometry.onto(Trajectory.of(solution.times, solution.poses)))
        bounds = axes.dataLim.frozen()  # dead reckoning may wander far; it does not set the view
        _line(axes, odometry.xy, color=RECKONED, label="dead reckoning", zorder=1)
        axes.dataLim.set(bounds)
    if solution.map.held_back:
        title += f", {len(solution.map.held_back)} held back"
    if not solution.map.mirror_known:
        title += ", mirror arbitrary"
    axes.set(title=title, xlabel="x (m)", ylabel="y (m)")
    axes.set_aspect("equal", "datalim")
    axes.margins(0.1)
    axes.legend(loc="upper right")


def _draw_height(axes: Axes, solution: Solution, truth: Truth) -> None:
    times = solution.times - solution.times[0]
    _line(axes, times + 1j * solution.positions[:, 2], color=ESTIMATE, zorder=3)
    if truth.z is not None and (comparison := compare_solution(solution, truth)):
        true_z = comparison[0].inverse()(truth.at(solution.times, 3))[2]
        _line(axes, times + 1j * true_z, color=TRUTH, linewidth=2.4, alpha=0.5)
    for beacon in solution.map.beacons.values():
        axes.axhline(beacon.xyz[2], color=BEACON, linewidth=0.5, linestyle=":")
    side = "" if solution.map.side_known else ", side arbitrary"
    axes.set(title=f"Height, among the beacons'{side}", ylabel="z (m)")


def _draw_residuals(axes: Axes, solution: Solution, log: RangeLog) -> None:
    """One lane a beacon, in time, so that a blocked or moved one stands out."""
    residuals = {name: found for name, found in solution.residuals(log).items() if len(found[0])}
    if not residuals:
        return
    reach = max(5 * robust_deviation(np.concatenate([own for _, own in residuals.values()])), 1e-9)
    for lane, (times, own) in enumerate(residuals.values()):
        dots = times - solution.times[0] + 1j * (np.clip(own / reach, -1, 1) * 0.45 - lane)
        stride = len(log.ranges) // MOST_POINTS + 1
        _line(axes, dots[::stride], marker=".", linestyle="", markersize=2)
    names = [_literal(name) for name in residuals]
    axes.set_yticks(-np.arange(len(names)), names, fontsize=min(9, 350 / len(names)))
    axes.grid(axis="y")
    axes.set(title=f"Range residuals by beacon (each lane is ±{reach:.2g} m)", xlabel="time (s)")


def _literal(name: str) -> str:
    """Beacon ids are the user's text, never mathematics."""
    return name.replace("$", r"\$")


def _line(axes: Axes, xy: Array, **style: object) -> None:
    xy = xy[:: len(xy) // MOST_POINTS + 1]
    axes.plot(xy.real, xy.imag, **{"linewidth": 0.9, **style})  # type: ignore[arg-type]
