"""Cut a robot's messages into steps. The learner node and the bag reader share this.

Commands and rewards carry no stamp, and the camera may keep a clock of its own. So frames are
cut by their stamps, and the rest is tied to frames by the order in which it was sent.
"""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.robot import EARLY, Robot

COMMAND_LASTS = 1.5  # steps, and at least a second; a base that hears nothing stops


@dataclass
class Step:
    index: int
    frame: Array  # the last one
    commands: list[tuple[float, float]] = field(default_factory=list)  # in force at each frame
    reward: float = 0.0  # the largest in size
    blocked: bool = False
    starts_episode: bool = False

    @property
    def command(self) -> list[float]:
        return [sum(speeds) / len(speeds) for speeds in zip(*self.commands, strict=True)]

    def note(self, reward: float, blocked: bool) -> None:
        self.reward = max(self.reward, reward, key=abs)
        self.blocked = self.blocked or blocked


class StepCutter:
    """Give it the messages in the order of their sending. It remembers the latest `most` steps."""

    def __init__(self, period: float, most: int | None = None) -> None:
        self._period = period
        self.steps: deque[Step] = deque(maxlen=most)  # the last one may still change
        self.count = 0
        self._command: tuple[float, float] | None = None
        self._commanded = self._stamp = self._sent = -math.inf
        self._outcomes: deque[tuple[float, float, bool]] = deque(maxlen=1000)
        self._last: Step | None = None  # kept or not

    def add_command(self, ahead: float, turn: float) -> None:
        if not math.isfinite(ahead + turn):
            raise InputError("a command is not finite")
        self._command, self._commanded = (ahead, turn), self._stamp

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
        if self._commanded == -math.inf:
            self._commanded = stamp
        before = self._last
        index = math.ceil(stamp / self._period - EARLY)
        step = before if before and before.index == index else Step(index, frame)
        # A reward may be sent just before its frame, or computed from it: the nearest one has it.
        for when, reward, blocked in self._outcomes:
            (before if before and when - self._sent < sent - when else step).note(reward, blocked)
        self._outcomes.clear()
        self._last, self._stamp, self._sent, step.frame = step, stamp, sent, frame

        # A frame that no command led to is dropped, so a parked robot does not fill the memory.
        if self._command and 0 <= stamp - self._commanded <= max(COMMAND_LASTS * self._period, 1.0):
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
