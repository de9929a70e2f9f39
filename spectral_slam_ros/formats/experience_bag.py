"""Experience from a rosbag, cut into steps as the learner node would."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from rosbags.interfaces import Connection

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats import sensors
from spectral_slam_ros.formats.adapter import stamp_of
from spectral_slam_ros.formats.bags import decoded, full_name, learn_types, opened
from spectral_slam_ros.formats.images import read_picture
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.robot import Robot
from spectral_slam_ros.psr.settings import RobotSettings
from spectral_slam_ros.psr.steps import StepCutter, experience_of


def read(path: Path, settings: RobotSettings, image_size: int) -> tuple[Experience, Robot]:
    observer = sensors.Observer(settings, image_size)
    cutter = StepCutter(settings.step_period)
    dropped = Counter[str]()
    with opened(path) as bag:
        present = [connection for connection in bag.connections if connection.msgcount]
        seen = _topic(present, observer.kinds, "image_topic", settings)
        commands = _topic(present, sensors.COMMANDS, "command_topic", settings)
        outcomes = {full_name(settings.reward_topic): sensors.REWARD}
        outcomes |= {full_name(topic): sensors.FLAG for topic in sensors.COLLISION_TOPICS}
        chosen = [
            c
            for c in present
            if c.topic in (seen, commands) or outcomes.get(full_name(c.topic)) == c.msgtype
        ]
        learn_types(bag, chosen, ())
        for topic, received, message in decoded(bag, chosen, dropped):
            try:
                if topic == seen:
                    cutter.add_frame(received, stamp_of(message) or received, observer(message))
                elif topic == commands:
                    cutter.add_command(*sensors.velocity(message))
                elif outcomes[full_name(topic)] == sensors.REWARD:
                    cutter.add_outcome(received, reward=message.data)
                else:
                    cutter.add_outcome(received, blocked=message.data)
            except InputError as error:
                dropped[str(error)] += 1
    if dropped.total() > cutter.count:
        raise InputError(dropped.most_common(1)[0][0])
    goal = observer.thumbnail(read_picture(settings.goal_image)) if settings.goal_image else None
    robot = Robot.of(settings, goal)
    return experience_of(list(cutter.steps), robot, settings.continuous_actions), robot


def _topic(
    present: Sequence[Connection], kinds: Sequence[str], name: str, settings: RobotSettings
) -> str:
    wanted = getattr(settings, name)
    topics = sorted({c.topic for c in present if c.msgtype in kinds})
    named = [topic for topic in topics if full_name(topic) == full_name(wanted)]
    if not named and (len(topics) != 1 or wanted != getattr(RobotSettings, name)):
        raise InputError(
            f"no {' or '.join(kinds)} on {wanted}; set {name} to one of the bag's: "
            f"{', '.join(topics) or 'none'}"
        )
    return (named or topics)[0]
