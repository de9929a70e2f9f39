import numpy as np

from spectral_slam_ros.psr.robot import Robot
from spectral_slam_ros.psr.settings import RobotSettings
from spectral_slam_ros.psr.steps import StepSegmenter, experience_of

ROBOT = Robot.of(RobotSettings())


def frame(value):
    return np.full((2, 2, 3), value, np.uint8)


def test_last_frames_pair_with_the_commands_that_led_to_them():
    segmenter = StepSegmenter(0.5)
    commands = {5: (0.19, 0.02), 10: (0.0, -0.6), 15: (0.21, 0.5), 60: (0.0, 0.0)}
    for tick in [*range(1, 21), *range(59, 66)]:  # ten frames a second, with a gap
        segmenter.add_frame(tick / 10, 100 + tick / 10, frame(tick))
        if tick in commands:
            segmenter.add_command(*commands[tick])
        if tick == 15:
            segmenter.add_outcome(1.501, reward=7.0)  # computed from the frame before it
        if tick == 15:
            segmenter.add_outcome(1.599, blocked=True)
    experience = experience_of(list(segmenter.steps), ROBOT)
    assert experience.observations[:, 0, 0, 0].tolist() == [10, 15, 20, 65]
    assert experience.actions.tolist() == [0, 5, 1, 3]
    assert experience.rewards.tolist() == [0, 7, -100, 0]
    assert experience.episode_starts.tolist() == [True, False, False, True]


def test_memory_is_bounded_and_a_goal_picture_rewards():
    segmenter = StepSegmenter(0.5, max_steps=3)
    for step in range(1, 11):
        segmenter.add_command(0.2, 0.0)
        segmenter.add_frame(step, step / 2, frame(25 * step))
    experience = experience_of(list(segmenter.steps), Robot.of(RobotSettings(), goal=frame(225)))
    assert (segmenter.count, experience.rewards.tolist()) == (10, [0, 1000, 0])
