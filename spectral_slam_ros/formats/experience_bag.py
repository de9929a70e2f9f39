"""Experience from a rosbag, cut into steps as the learner node would."""

from collections import Counter
from pathlib import Path

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats import sensors
from spectral_slam_ros.formats.bag import full_name, opened
from spectral_slam_ros.formats.messages import stamp_of
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.robot import Robot
from spectral_slam_ros.psr.settings import RobotSettings
from spectral_slam_ros.psr.steps import StepSegmenter, experience_of


def read(path: Path, settings: RobotSettings, image_size: int) -> tuple[Experience, Robot]:
    observer = sensors.Observer(settings, image_size)
    robot = Robot.of(settings, observer.goal())
    segmenter, dropped = StepSegmenter(settings.step_period), Counter[str]()
    wanted = {full_name(topic): sensors.FLAG for topic in sensors.COLLISION_TOPICS}
    wanted[full_name(settings.reward_topic)] = sensors.REWARD
    with opened(path) as bag:
        seen = bag.topic(observer.kinds, settings, "image_topic")
        commands = bag.topic(sensors.COMMANDS, settings, "command_topic")
        if not seen or not commands:
            lacking = sensors.COMMANDS if seen else observer.kinds
            raise InputError(f"the bag has no {' or '.join(lacking)}")
        outcomes = [t for t, kind in bag.topics.items() if wanted.get(full_name(t)) == kind]
        if settings.reward_topic != RobotSettings.reward_topic:  # the default may be absent
            bag.topic([sensors.REWARD], settings, "reward_topic")
        for topic, received, message in bag.messages({seen, commands, *outcomes}, dropped):
            try:
                if topic == seen:
                    segmenter.add_frame(received, stamp_of(message) or received, observer(message))
                elif topic == commands:
                    segmenter.add_command(*sensors.velocity(message))
                elif bag.topics[topic] == sensors.REWARD:
                    segmenter.add_outcome(received, reward=message.data)
                else:
                    segmenter.add_outcome(received, blocked=message.data)
            except InputError as error:
                dropped[str(error)] += 1
    if dropped.total() > segmenter.count:
        raise InputError(dropped.most_common(1)[0][0])
    return experience_of(list(segmenter.steps), robot, settings.continuous_actions), robot
