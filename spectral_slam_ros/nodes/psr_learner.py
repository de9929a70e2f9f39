"""The psr_learner node: watches a robot, and publishes models learned in the background."""

from array import array
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from std_msgs.msg import UInt8MultiArray
from std_srvs.srv import Trigger

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.archive import model_from_bytes
from spectral_slam_ros.formats.store import Store
from spectral_slam_ros.nodes.common import LATCHED, BaseNode
from spectral_slam_ros.nodes.diagnostics import ERROR, OK, WARN, Diagnostics, Status, drops
from spectral_slam_ros.nodes.psr_display import PsrDisplay
from spectral_slam_ros.nodes.recorder import Recorder
from spectral_slam_ros.nodes.settings import LearnerSettings
from spectral_slam_ros.nodes.spin import run
from spectral_slam_ros.nodes.training import TrainingRun, train, train_online, training_run_of
from spectral_slam_ros.nodes.worker import Worker
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.learning import MIN_STEPS
from spectral_slam_ros.psr.online import OnlineLearner
from spectral_slam_ros.psr.robot import Robot
from spectral_slam_ros.psr.settings import LearnSettings, RobotSettings
from spectral_slam_ros.psr.steps import experience_of

CONTEXT = 12  # steps that the displayed prediction is filtered over


class PsrLearner(BaseNode):
    def __init__(self) -> None:
        super().__init__("psr_learner")
        self._settings = self.declare(LearnerSettings)
        self._learning = self.declare(LearnSettings)
        self._robot_settings = robot_settings = self.declare(RobotSettings)
        self._recorder = Recorder(
            self, robot_settings, self._learning.image_size, self._settings.max_steps
        )
        self._robot = Robot.of(robot_settings, self._recorder.observer.goal())
        self._store = Store(self._settings.model_file, "psr_learner/model.npz")
        self._status = Status("model", WARN, "none yet")
        self._online: OnlineLearner | None = None
        self._requested = False
        self._trained_steps = self._shown_steps = 0

        self._models = self.create_publisher(UInt8MultiArray, "psr_model", LATCHED)
        self._display = PsrDisplay(self)
        if self._store.exists:  # publish it until a new one is learned, which is saved beside it
            self._publish(training_run_of(self._store.read(model_from_bytes)))
            self._status = Status("model", OK, f"loaded {self._settings.model_file}")
        self.create_service(Trigger, "~/learn", self._on_learn)
        self.create_service(Trigger, "~/capture_goal", self._on_capture_goal)
        Diagnostics(self, self._report)
        self._worker = Worker()
        self.every(0.1, self._poll_worker)
        self.every(0.1, self._show)

    def close(self) -> None:
        self._worker.close()

    def _experience(self, latest: int) -> Experience:
        steps = list(islice(reversed(self._recorder.segmenter.steps), latest))[::-1]
        return experience_of(steps, self._robot, self._robot_settings.continuous_actions)

    def _poll_worker(self) -> None:
        if (result := self._worker.poll()) is not None:
            self._on_result(result)
        settings, count = self._settings, self._recorder.segmenter.count
        growth = (settings.growth - 1) * min(self._trained_steps, settings.max_steps)
        wait = settings.first_lesson if self._online or not self._trained_steps else growth
        due = settings.first_lesson and count >= max(self._trained_steps + wait, MIN_STEPS)
        if self._worker.idle and (self._requested or due):
            try:
                self._worker.submit(self._job(count - self._trained_steps))
            except InputError as error:
                self._on_result(str(error))
            self._requested, self._trained_steps = False, count

    def _job(self, new_steps: int) -> Callable[[], TrainingRun]:
        steps = self._recorder.segmenter.steps
        if self._learning.model != "online":
            return partial(train, self._experience(len(steps)), self._learning, self._robot)
        follows = 0 < new_steps <= len(steps) and not steps[-new_steps].starts_episode
        new = self._experience(new_steps if self._online else len(steps))
        return partial(train_online, self._online, new, follows, self._learning)

    def _on_result(self, result: TrainingRun | str) -> None:
        if isinstance(result, str):
            self._status = Status("model", ERROR, f"not learned: {result}")
            return
        self._online = result.learner
        self._publish(result)
        try:
            about = f"{result.model.summary()}, saved to {self._store.write(result.file)}"
            self._status = Status("model", OK, about, {"steps": self._trained_steps})
        except InputError as error:
            self._status = Status("model", ERROR, f"published, but not saved: {error}")

    def _publish(self, training_run: TrainingRun) -> None:
        message = UInt8MultiArray()
        message.data = array("B", training_run.file)
        self._models.publish(message)
        self._display.show_model(training_run)

    def _show(self) -> None:
        if self._display.has_subscribers and self._shown_steps != self._recorder.segmenter.count:
            self._shown_steps = self._recorder.segmenter.count
            try:
                self._display.show_prediction(self._experience(CONTEXT), self.now())
            except InputError as error:  # the model may predate the first use of an action
                self._recorder.dropped[f"no prediction: {error}"] += 1

    def _on_learn(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._recorder.flush(delay=0)
        count = len(self._recorder.segmenter.steps)
        self._requested = response.success = count >= MIN_STEPS
        response.message = (
            f"learning from {count} steps" if self._requested else f"only {count} steps so far"
        )
        return response

    def _on_capture_goal(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        frame = self._recorder.latest
        response.success, response.message = False, "there is no image yet"
        if frame is not None and frame.ndim == 3:
            self._robot = replace(self._robot, goal=frame)
            self._requested = len(self._recorder.segmenter.steps) >= MIN_STEPS
            response.success, response.message = True, "this view is now the goal"
        return response

    def _report(self) -> Iterator[Status]:
        recorder = self._recorder
        topics = self._robot_settings.image_topic, self._robot_settings.command_topic
        problems = [f"{topic} is silent" for topic in topics if not recorder.received[topic]]
        problems += self.import_problems()
        values = {"steps": recorder.segmenter.count, "learning": not self._worker.idle}
        values |= drops(recorder.dropped)
        yield Status("inputs", WARN if problems else OK, "; ".join(problems) or "recording", values)
        yield self._status


def main() -> int:
    return run(PsrLearner)


if __name__ == "__main__":
    raise SystemExit(main())
