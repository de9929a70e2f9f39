"""The log_player node: any LOG as odometry, ranges and a clock, with its truth for RViz."""

import time
from dataclasses import replace

import numpy as np
from nav_msgs.msg import Odometry
from nav_msgs.msg import Path as PathMessage
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Range
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from spectral_slam_ros.formats.logs import read_log, read_truth
from spectral_slam_ros.formats.messages import log_messages, set_stamp, stamp_seconds
from spectral_slam_ros.formats.source_settings import SourceSettings
from spectral_slam_ros.nodes.common import DEEP, LATCHED, BaseNode, make
from spectral_slam_ros.nodes.drawing import GREEN, PathDrawer, marker, replacing, symbol_size
from spectral_slam_ros.nodes.settings import PlayerSettings
from spectral_slam_ros.nodes.spin import run
from spectral_slam_ros.slam.geometry import points
from spectral_slam_ros.slam.path import Path
from spectral_slam_ros.slam.scoring import compare

TICK = 0.005
SETTLE = 1.5  # seconds for the other end to connect at the start, and to catch up at the end


class LogPlayer(BaseNode):
    def __init__(self) -> None:
        super().__init__("log_player")
        self._settings = settings = self.declare(PlayerSettings)
        self._log = read_log(settings.log, self.declare(SourceSettings))
        self._truth = read_truth(settings.log)
        self._events = log_messages(self._log, make)
        self._next = next(self._events, None)
        self._first = float(min([self._log.range_times[0], *self._log.odometry_times[:1]]))
        self._began: float | None = None  # on the steady clock, as is the end
        self._ended: float | None = None
        self._error: float | None = None

        kinds = {"odom": Odometry, "ranges": Range, "/tf": TFMessage}
        self._outlets = {
            topic: self.create_publisher(kind, topic, DEEP) for topic, kind in kinds.items()
        }
        self._sim_clock = (
            self.create_publisher(Clock, "/clock", 1) if settings.publish_clock else None
        )
        self._true_path = self.create_publisher(PathMessage, "truth/path", LATCHED)
        self._true_beacons = self.create_publisher(MarkerArray, "truth/beacons", LATCHED)
        self._drawer: PathDrawer | None = None
        self._estimate = None
        self.every(TICK, self._play)
        self.every(0.5, self._follow_estimate)

    def _play(self) -> None:
        if self._began is None:
            return self._begin()
        if self._ended is not None:
            self.finished = not self._settings.linger and time.monotonic() > self._ended + SETTLE
            return None
        elapsed = time.monotonic() - self._began
        if elapsed < 0:
            return None
        now = self._first + elapsed * self._settings.rate
        if self._sim_clock:
            clock = Clock()
            set_stamp(clock.clock, now)
            self._sim_clock.publish(clock)
        while self._next and self._next[0] <= now:
            _, topic, message = self._next
            self._outlets[topic].publish(message)
            self._next = next(self._events, None)
        if self._next is None:
            self._ended = time.monotonic()
            score = (
                f"; the path is {self._error:.3f} m from the truth"
                if self._error is not None
                else ""
            )
            self.get_logger().info(
                f"played {len(self._log.odometry)} poses and {len(self._log.ranges)} ranges{score}"
            )
        return None

    def _begin(self) -> None:
        heard = all(self._outlets[topic].get_subscription_count() for topic in ("odom", "ranges"))
        if self._settings.wait_for_listeners and not heard:
            self.get_logger().info("waiting for subscribers to odom and ranges", once=True)
            return
        self._began = time.monotonic() + SETTLE
        if not self._sim_clock:
            shift = time.time() + SETTLE - self._first
            self._log = self._log.shifted(shift)
            self._truth = replace(self._truth, times=self._truth.times + shift)
            self._first = self._first + shift
            self._events = log_messages(self._log, make)
            self._next = next(self._events)

    def _follow_estimate(self) -> None:
        """The truth has a frame of its own, so it is drawn fitted on to the estimated path."""
        wanted = (
            self._true_path.get_subscription_count() or self._true_beacons.get_subscription_count()
        )
        if wanted and not self._estimate:
            self._estimate = self.create_subscription(
                PathMessage, "range_slam/path", self._draw_truth, LATCHED
            )

    def _draw_truth(self, estimate: PathMessage) -> None:
        times = np.array([stamp_seconds(pose.header.stamp) for pose in estimate.poses])
        poses = np.reshape(
            [(pose.pose.position.x, pose.pose.position.y) for pose in estimate.poses], (-1, 2)
        )
        if not (comparison := compare(times, poses, self._truth)):
            return
        fit, self._error = comparison
        frame = estimate.header.frame_id
        truth = self._truth
        to_map = fit.inverse()
        self._drawer = self._drawer or PathDrawer(frame)
        path = Path(truth.times, points(truth.path), np.zeros(len(truth.times)))
        self._true_path.publish(self._drawer(path[truth.times <= times[-1]].moved(to_map)))
        beacons = [to_map(complex(*position)) for position in truth.beacons.values()]
        size = symbol_size(beacons) * 1.5
        squares = (
            marker(frame, "truth", i, Marker.CUBE, xy, (size, size, size / 20), GREEN)
            for i, xy in enumerate(beacons)
        )
        self._true_beacons.publish(replacing(squares))


def main() -> int:
    return run(LogPlayer)


if __name__ == "__main__":
    raise SystemExit(main())
