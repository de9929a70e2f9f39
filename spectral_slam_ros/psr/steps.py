"""Segment a robot's messages into time steps, for the learner node and the bag reader.

Commands and rewards have no stamp, and the camera may have its own clock. So frames are assigned
to steps by their stamps, and other messages to frames by the order of publication.
"""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.robot import STAMP_TOLERANCE, Robot

COMMAND_TIMEOUT = 1.5  # in steps, and at least 1 s: the base is assumed to stop after this


@dataclass
class Step:
    index: int
    frame: Array  # the last one
    commands: list[tuple[float, float]] = field(default_factory=list)  # in force at each frame
    reward: float = 0.0  # the largest in magnitude
    blocked: bool = False
    starts_episode: bool = False

    @property
    def command(self) -> list[float]:
        return [sum(speeds) / len(speeds) for speeds in zip(*self.commands, strict=True)]

    def add_outcome(self, reward: float, blocked: bool) -> None:
        self.reward = max(self.reward, reward, key=abs)
        self.blocked = self.blocked or blocked


class StepSegmenter:
    """Takes messages in the order of publication, and keeps the latest `max_steps` steps."""

    def __init__(self, period: float, max_steps: int | None = None) -> None:
        self._period = period
        self.steps: deque[Step] = deque(maxlen=max_steps)  # the last one may still change
        self.count = 0
        self._command: tuple[float, float] | None = None
        self._command_stamp = self._stamp = self._sent = -math.inf
        self._outcomes: deque[tuple[float, float, bool]] = deque(maxlen=1000)
        self._last: Step | None = None  # the latest frame's step, even if it is not in `steps`

    def add_command(self, linear: float, angular: float) -> None:
        if not math.isfinite(linear + angular):
            raise InputError("a command is not finite")
        self._command, self._command_stamp = (linear, angular), self._stamp

    def add_outcome(self, sent: float, reward: float = 0.0, blocked: bool = False) -> None:
        if not math.isfinite(reward):
            raise InputError("a reward is not finite")
        self._outcomes.append((sent, reward, blocked))

    def add_frame(self, sent: float, stamp: float, frame: Array) -> None:
        if self._last and frame.shape != self._last.frame.shape:
            raise InputError(
                f"an observation has the shape {frame.shape}, not {self._last.frame.shape}"
            )
        if self._stamp - self._period < stamp <= self._stamp:  # repeated or late
            return
        if self._command_stamp == -math.inf:
            self._command_stamp = stamp
        previous = self._last
        index = math.ceil(stamp / self._period - STAMP_TOLERANCE)
        step = previous if previous and previous.index == index else Step(index, frame)
        # A reward may be published just before or after its frame: take the nearest in time.
        for when, reward, blocked in self._outcomes:
            nearest = previous if previous and when - self._sent < sent - when else step
            nearest.add_outcome(reward, blocked)
        self._outcomes.clear()
        self._last, self._stamp, self._sent, step.frame = step, stamp, sent, frame

        # Drop frames with no command in force, so that a parked robot does not fill the buffer.
        timeout = max(COMMAND_TIMEOUT * self._period, 1.0)
        if self._command and 0 <= stamp - self._command_stamp <= timeout:
            if not step.commands:
                step.starts_episode = not self.steps or self.steps[-1].index != index - 1
                self.steps.append(step)
                self.count += 1
            step.commands.append(self._command)


def experience_of(steps: list[Step], robot: Robot, continuous: bool = False) -> Experience:
    if not steps:
        raise InputError("there is no step: no observation has followed a command")
    frames = np.array([step.frame for step in steps])
    commands = np.array([step.command for step in steps])
    reported = np.array([step.reward for step in steps])
    blocked = np.array([step.blocked for step in steps])
    starts = [step.starts_episode for step in steps]
    actions = commands if continuous else robot.nearest_actions(commands)
    return Experience.of(frames, actions, robot.rewards(frames, reported, blocked), starts)
