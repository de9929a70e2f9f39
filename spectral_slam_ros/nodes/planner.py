"""The planner node: plans in each new model in the background, and drives by its sensor."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from std_msgs.msg import Bool, Float64, UInt8MultiArray
from std_srvs.srv import SetBool, Trigger

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats import sensors
from spectral_slam_ros.formats.messages import stamp_of
from spectral_slam_ros.nodes.common import LATCHED, BaseNode
from spectral_slam_ros.nodes.diagnostics import ERROR, OK, WARN, Diagnostics, Status, drops
from spectral_slam_ros.nodes.motors import Motors
from spectral_slam_ros.nodes.settings import PlannerSettings
from spectral_slam_ros.nodes.spin import run
from spectral_slam_ros.nodes.training import Mission, load_and_plan
from spectral_slam_ros.nodes.worker import Worker
from spectral_slam_ros.planning.agent import Agent
from spectral_slam_ros.planning.exploration import Explorer
from spectral_slam_ros.planning.settings import PlanSettings
from spectral_slam_ros.psr.robot import STAMP_TOLERANCE, Robot
from spectral_slam_ros.psr.settings import LearnSettings, RobotSettings

PROGRESS_PERIOD = 10.0  # seconds between two lines in the log while exploring


class Planner(BaseNode):
    def __init__(self) -> None:
        super().__init__("planner")
        self._settings = self.declare(PlannerSettings)
        self._planning = self.declare(PlanSettings)
        robot_settings = self.declare(RobotSettings)
        self._observer = sensors.Observer(robot_settings, LearnSettings.image_size)
        self._default_robot = Robot.of(robot_settings, self._observer.goal())
        self._robot, self._goal_reward = self._default_robot, math.inf  # these follow the model
        self._explorer = Explorer(self._default_robot.velocities, self._planning.seed)
        self._agent: Agent | None = None
        self._good_model: bytes | None = None
        self._next_model: bytes | None = None
        self._planned_model: bytes | None = None  # the one that the worker has
        self._latest: Any = None  # the sensor's last message
        self._enabled = self._settings.enabled
        self._exploring = self._settings.explore
        self._explored = 0
        self._idle_reason = "disabled"
        self._model_status = Status("model", WARN, "none yet")
        self._step, self._stamp, self._image_time, self._reward = 0, -math.inf, -math.inf, 0.0
        self._dropped = Counter[str]()

        # In this order, a reward and a bump are handled before the frame that came with them.
        self.follow(robot_settings.reward_topic, [sensors.REWARD], self._on_reward, 10)
        self._motors = Motors(self, self._settings, robot_settings.command_topic)
        self.follow(robot_settings.image_topic, self._observer.kinds, self._on_image, 1)
        self.follow("~/goal_image", sensors.IMAGES, self._on_goal_image, 1)
        self.create_subscription(UInt8MultiArray, "psr_model", self._on_model, LATCHED)
        self._values = self.create_publisher(Float64, "~/value", 10)
        self._collisions = self.create_publisher(Bool, "collision", 10)
        self.create_service(SetBool, "~/enable", self._on_enable)
        self.create_service(SetBool, "~/explore", self._on_explore)
        self.create_service(Trigger, "~/capture_goal", self._on_capture_goal)
        Diagnostics(self, self._report)
        self._worker = Worker()
        self.every(0.02, self._watchdog)
        self.every(PROGRESS_PERIOD, self._log_progress)

    def close(self) -> None:
        self._motors.stop()
        self._worker.close()
        time.sleep(0.1)  # lets the zero command go out before shutdown

    def _on_reward(self, message: Float64) -> None:
        if math.isfinite(message.data):
            self._reward = max(self._reward, message.data, key=abs)
        else:
            self._dropped["a reward is not finite"] += 1

    def _on_image(self, message: Any) -> None:
        stamp = stamp_of(message) or self.now()
        moving = self._motors.command is not None
        if stamp == self._stamp and moving:  # a repeated stamp must not reset the sensor timeout
            return
        robot = self._default_robot if self._exploring else self._robot
        step = math.floor(stamp / robot.step_period + STAMP_TOLERANCE)
        try:
            image = self._observer.whole(message) if self._enabled else None
            self._latest = message
            self._stamp, self._image_time = stamp, time.monotonic()
            if step != self._step or not moving:
                self._step = step
                self._act(image, robot)
        except InputError as error:
            self._dropped[str(error)] += 1

    def _act(self, image: Array | None, robot: Robot) -> None:
        motors, reward, self._reward = self._motors, self._reward, 0.0
        if image is None or motors.laser_lost:
            return self._stop("the laser is silent" if self._enabled else self._idle_reason)
        if self._exploring:
            action = self._explorer.act(motors.bumped)
            self._explored += 1
            self._exploring = self._explored != self._settings.explore_steps
        elif self._agent:
            if reward >= self._goal_reward or robot.at_goal(image[None])[0]:
                self._enabled = False
                return self._stop("at the goal; enable it again to go on")
            reward = robot.rewards(image[None], np.array([reward]), np.array([motors.bumped]))[0]
            if motors.command is None:
                self._agent.reset(image)
            else:
                executed = robot.nearest_actions(np.array([motors.command]))[0]
                executed = min(executed, self._agent.policy.model.action_count - 1)
                self._agent.observe(executed, image, reward)
            action = self._agent.act()
            self._values.publish(Float64(data=self._agent.value()))
        else:
            return self._stop("there is no plan yet")
        motors.drive(*robot.velocities[action])
        if motors.vetoed:
            self._collisions.publish(Bool(data=True))
        return None

    def _stop(self, reason: str) -> None:
        self._idle_reason = reason
        self._motors.stop()

    def _watchdog(self) -> None:
        if self._enabled and time.monotonic() - self._image_time > self._settings.sensor_timeout:
            self._stop("no usable image arrives")
        self._motors.guard()
        if (result := self._worker.poll()) is not None:
            self._on_plan(result)
        if self._next_model is not None and self._worker.idle:
            given = self._planning, self._default_robot, self._settings.goal_reward
            self._worker.submit(partial(load_and_plan, self._next_model, *given))
            self._planned_model, self._next_model = self._next_model, None

    def _on_model(self, message: UInt8MultiArray) -> None:
        self._next_model = bytes(message.data)

    def _on_goal_image(self, message: Any) -> None:
        if problem := self._set_goal(message):
            self._dropped[f"a goal: {problem}"] += 1

    def _set_goal(self, message: Any) -> str:
        """Stop, and plan anew for this picture. Returns why not, if it cannot."""
        try:
            goal = self._observer(message) if message is not None else np.zeros(0)
        except InputError as error:
            return str(error)
        if goal.ndim != 3:
            return "there is no image"
        self._default_robot = replace(self._default_robot, goal=goal)
        self._next_model = self._next_model or self._planned_model or self._good_model
        self._agent = self._planned_model = None
        self._model_status = Status("model", WARN, "no plan for the new goal yet")
        if not self._exploring:
            self._stop("there is no plan yet")
        return ""

    def _on_capture_goal(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        problem = self._set_goal(self._latest)
        response.success, response.message = not problem, problem or "this view is now the goal"
        return response

    def _on_plan(self, result: Mission | str) -> None:
        file, self._planned_model = self._planned_model, None
        if file is None:  # it was for the goal before
            return
        if isinstance(result, str):
            if not self._agent:  # another goal may yet suit it
                self._good_model = file
            kept = "; the last good one stays" if self._agent else ""
            self._model_status = Status("model", ERROR, f"refused: {result}{kept}")
            return
        policy, self._robot, self._goal_reward = result.policy, result.robot, result.goal_reward
        self._agent, self._good_model = Agent(policy), file
        limits = [self._settings.max_speed, self._settings.max_turn_rate]
        clipped = (abs(self._robot.velocities) > limits).any()
        level, about = OK, policy.model.summary()
        if clipped:
            level, about = WARN, f"{about}; its speeds are over the limits, and are cut"
        self._model_status = Status(
            "model", level, about, {"value": policy.value(), "gap": policy.gap}
        )

    def _on_enable(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        self._enabled, self._reward = request.data, 0.0
        self._stop("waiting for an image" if request.data else "disabled")
        response.success = True
        response.message = "enabled" if request.data else "disabled"
        return response

    def _on_explore(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        self._exploring, self._explored = request.data, 0
        response.success = True
        mode = "exploring" if request.data else "following the policy"
        response.message = mode if self._enabled else f"{mode}, once enabled"
        return response

    def _progress(self) -> str:
        total, period = self._settings.explore_steps, self._default_robot.step_period
        if not total:
            return f"exploring, {self._explored} steps so far"
        minutes = (total - self._explored) * period / 60
        return f"exploring, step {self._explored} of {total}, {minutes:.0f} min to go on its clock"

    def _log_progress(self) -> None:
        if self._exploring and self._motors.command:
            self.get_logger().info(self._progress())

    def _report(self) -> Iterator[Status]:
        if self._motors.command:
            level, doing = OK, self._progress() if self._exploring else "driving to the goal"
        else:
            level, doing = WARN if self._enabled else OK, f"stopped: {self._idle_reason}"
        if self._enabled and not self._motors.is_heard:
            level, doing = WARN, f"{doing}; no base subscribes to the commands"
        yield Status("driver", level, doing, {"explored": self._explored, **drops(self._dropped)})
        yield self._model_status


def main() -> int:
    return run(Planner)


if __name__ == "__main__":
    raise SystemExit(main())
