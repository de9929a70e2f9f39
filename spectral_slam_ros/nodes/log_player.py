"""The log_player node: any LOG as odometry, ranges and a clock, with its truth for RViz."""

import time
from dataclasses import replace

from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Range
from tf2_msgs.msg import TFMessage

from spectral_slam_ros.formats.logs import read_log, read_truth
from spectral_slam_ros.formats.messages import log_messages, range_topics, set_stamp
from spectral_slam_ros.formats.source_settings import SourceSettings
from spectral_slam_ros.nodes.common import LATCHED, BaseNode, make
from spectral_slam_ros.nodes.slam_settings import PlayerSettings
from spectral_slam_ros.nodes.spin import run
from spectral_slam_ros.nodes.truth_display import TruthDisplay
from spectral_slam_ros.sim.flights import FLIGHTS, fly
from spectral_slam_ros.slam.data.log import RangeLog, Truth

TICK = 0.005
SETTLE = 1.5  # seconds for the other end to connect at the start, and to catch up at the end


class LogPlayer(BaseNode):
    def __init__(self) -> None:
        super().__init__("log_player")
        self._settings = settings = self.declare(PlayerSettings)
        source = self.declare(SourceSettings)
        self._log, truth = _read(settings.log, source)
        self._display = TruthDisplay(self, truth, either_mirror=not len(self._log.odometry))
        self._events = log_messages(self._log, make)
        self._next = next(self._events, None)
        self._first = float(min([self._log.range_times[0], *self._log.odometry_times[:1]]))
        self._began: float | None = None  # on the steady clock, as is the end
        self._ended: float | None = None

        # A publisher of odometry that never sent any would keep range_slam waiting for it.
        kinds = {"odom": Odometry} if len(self._log.odometry) else {}
        self._inputs = self.publishers_of(kinds | dict.fromkeys(range_topics(self._log), Range))
        self._outlets = self._inputs | self.publishers_of({"/tf": TFMessage})
        self._outlets["/tf_static"] = self.create_publisher(TFMessage, "/tf_static", LATCHED)
        self._sim_clock = (
            self.create_publisher(Clock, "/clock", 1) if settings.publish_clock else None
        )
        self.every(TICK, self._on_tick)

    def _on_tick(self) -> None:
        now = time.monotonic()
        if self._began is None:
            self._begin()
        elif self._ended is not None:
            self.finished = not self._settings.linger and now > self._ended + SETTLE
        elif now >= self._began:
            self._play_until(self._first + (now - self._began) * self._settings.rate)

    def _play_until(self, now: float) -> None:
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
            error = self._display.error
            score = "" if error is None else f"; the path is {error:.3f} m from the truth"
            self.get_logger().info(
                f"played {len(self._log.odometry)} poses and {len(self._log.ranges)} ranges{score}"
            )

    def _begin(self) -> None:
        heard = all(outlet.get_subscription_count() for outlet in self._inputs.values())
        if self._settings.wait_for_listeners and not heard:
            self.get_logger().info(
                f"waiting for subscribers to {', '.join(self._inputs)}", once=True
            )
            return
        self._began = time.monotonic() + SETTLE
        if not self._sim_clock:
            shift = time.time() + SETTLE - self._first
            self._log = self._log.shifted(shift)
            truth = self._display.truth
            self._display.truth = replace(truth, times=truth.times + shift)
            self._first += shift
            self._events = log_messages(self._log, make)
            self._next = next(self._events)


def _read(name: str, source: SourceSettings) -> tuple[RangeLog, Truth]:
    if name in FLIGHTS:
        return fly(FLIGHTS[name], seed=0)
    return read_log(name, source), read_truth(name, source)


def main() -> int:
    return run(LogPlayer)


if __name__ == "__main__":
    raise SystemExit(main())
