"""What range_slam shows in RViz.

Drawing is slow, so it is spread out, and done only for a listener.
"""

from itertools import cycle

import numpy as np
from nav_msgs.msg import Path as PathMessage
from rclpy.publisher import Publisher
from visualization_msgs.msg import MarkerArray

from spectral_slam_ros.geometry.planar import points
from spectral_slam_ros.nodes.common import LATCHED, BaseNode
from spectral_slam_ros.nodes.drawing import PathDrawer
from spectral_slam_ros.nodes.slam_markers import beacon_markers, range_circles
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.models.range import BEACONS, distances
from spectral_slam_ros.slam.online.tracker import Tracker

MOST_CIRCLES = 8
FRESH = 5.0  # seconds for which a range is drawn


class SlamDisplay:
    def __init__(self, node: BaseNode, tracker: Tracker, frame: str) -> None:
        self._tracker = tracker
        self._frame = frame
        self._draw_path = PathDrawer(frame)
        self._beacons = node.create_publisher(MarkerArray, "~/beacons", LATCHED)
        self._circles = node.create_publisher(MarkerArray, "~/range_circles", 1)
        self._path = node.create_publisher(PathMessage, "~/path", LATCHED)
        self._reckoned = node.create_publisher(PathMessage, "~/dead_reckoning", LATCHED)
        self._shown: dict[Publisher, object] = {}
        self._turns = cycle([self._show_beacons, self._show_path, self._show_dead_reckoning])

    def refresh(self) -> None:
        """Call it a few times a second."""
        next(self._turns)()
        self._show_circles()

    def _is_due(self, publisher: Publisher, state: object) -> bool:
        """Whether somebody listens, and has not been shown this state."""
        if not publisher.get_subscription_count() or self._shown.get(publisher) == state:
            return False
        self._shown[publisher] = state
        return True

    def _show_beacons(self) -> None:
        tracker = self._tracker
        # A large map is slow to draw, and hardly moves between solutions.
        live = len(tracker.intake.index) <= 20 and tracker.intake.odometer.reported
        if self._is_due(self._beacons, (tracker.intake, tracker.solutions, live)):
            self._beacons.publish(beacon_markers(self._frame, tracker.beacon_map()))

    def _show_path(self) -> None:
        if self._is_due(
            self._path, (self._tracker.intake.odometer.reported, self._tracker.solutions)
        ):
            history = self._tracker.history
            path = history.path() if self._tracker.has_odometry else history.trail.trajectory()
            self._path.publish(self._draw_path(path))

    def _show_dead_reckoning(self) -> None:
        """From where the estimated path begins, so that the gap between them is the drift."""
        tracker = self._tracker
        if tracker.has_odometry and self._is_due(
            self._reckoned, (tracker.intake.odometer.reported, tracker.solutions)
        ):
            odometry = tracker.history.odometry.trajectory()
            trail = tracker.history.trail.trajectory()
            if len(trail):
                odometry = odometry.moved(odometry.onto(trail))
            self._reckoned.publish(
                self._draw_path(odometry if tracker.correction else odometry[:0])
            )

    def _show_circles(self) -> None:
        belief, intake = self._tracker.belief, self._tracker.intake
        now = intake.odometer.reported
        if not belief or not now or not self._is_due(self._circles, now):
            return
        fresh = {b: link for (b, _), link in intake.links.items() if link.time > now.time - FRESH}
        latest = sorted(filter(belief.is_mapped, fresh), key=lambda beacon: -fresh[beacon].time)
        beacons = np.array(latest[:MOST_CIRCLES], int)
        ranges = Ranges(0.0, beacons, np.array([fresh[b].range for b in beacons]), 0.0)
        centres, radii = (
            belief.parameters[BEACONS][:, beacons],
            distances(belief.parameters, ranges),
        )
        if belief.dimension == 3:  # where each sphere cuts the robot's level
            radii = np.sqrt(np.maximum(radii**2 - (centres[2] - belief.z) ** 2, 0))
        self._circles.publish(range_circles(self._frame, points(centres.T), radii, belief.z))
