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
from spectral_slam_ros.nodes.lessons import Lesson, lesson_of, study, study_on
from spectral_slam_ros.nodes.psr_display import PsrDisplay
from spectral_slam_ros.nodes.recorder import Recorder
from spectral_slam_ros.nodes.settings import LearnerSettings
from spectral_slam_ros.nodes.spin import run
from spectral_slam_ros.nodes.worker import Worker
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.learning import FEWEST_STEPS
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
        self._body = body = self.declare(RobotSettings)
        self._recorder = Recorder(self, body, self._learning.image_size, self._settings.max_steps)
        self._robot = Robot.of(body, self._recorder.observer.goal())
        self._store = Store(self._settings.model_file, "psr_learner/model.npz")
        self._status = Status("model", WARN, "none yet")
        self._online: OnlineLearner | None = None
        self._asked, self._studied, self._shown = False, 0, 0  # the last two are counts of steps

        self._models = self.create_publisher(UInt8MultiArray, "psr_model", LATCHED)
        self._display = PsrDisplay(self)
        if self._store.exists:  # served until a new one is learned, which gets a new name
            self._publish(lesson_of(self._store.read(model_from_bytes)))
            self._status = Status("model", OK, f"loaded {self._settings.model_file}")
        self.create_service(Trigger, "~/learn", self._on_learn)
        self.create_service(Trigger, "~/capture_goal", self._on_capture_goal)
        Diagnostics(self, self._report)
        self._worker = Worker()
        self.every(0.1, self._exchange_work)
        self.every(0.1, self._show)

    def close(self) -> None:
        self._worker.close()

    def _experience(self, latest: int) -> Experience:
        steps = list(islice(reversed(self._recorder.cutter.steps), latest))[::-1]
        return experience_of(steps, self._robot, self._body.continuous_actions)

    def _exchange_work(self) -> None:
        if (result := self._worker.poll()) is not None:
            self._adopt(result)
        settings, count = self._settings, self._recorder.cutter.count
        growth = (settings.growth - 1) * min(self._studied, settings.max_steps)
        wait = settings.first_lesson if self._online or not self._studied else growth
        due = settings.first_lesson and count >= max(self._studied + wait, FEWEST_STEPS)
        if self._worker.idle and (self._asked or due):
            try:
                self._worker.submit(self._job(count - self._studied))
            except InputError as error:
                self._adopt(str(error))
            self._asked, self._studied = False, count

    def _job(self, fresh: int) -> Callable[[], Lesson]:
        steps = self._recorder.cutter.steps
        if self._learning.model != "online":
            return partial(study, self._experience(len(steps)), self._learning, self._robot)
        follows = 0 < fresh <= len(steps) and not steps[-fresh].starts_episode
        new = self._experience(fresh if self._online else len(steps))
        return partial(study_on, self._online, new, follows, self._learning)

    def _adopt(self, result: Lesson | str) -> None:
        if isinstance(result, str):
            self._status = Status("model", ERROR, f"not learned: {result}")
            return
        self._online = result.learner
        self._publish(result)
        try:
            about = f"{result.model.summary()}, saved to {self._store.write(result.file)}"
            self._status = Status("model", OK, about, {"steps": self._studied})
        except InputError as error:
            self._status = Status("model", ERROR, f"published, but not saved: {error}")

    def _publish(self, lesson: Lesson) -> None:
        message = UInt8MultiArray()
        message.data = array("B", lesson.file)
        self._models.publish(message)
        self._display.show_lesson(lesson)

    def _show(self) -> None:
        if self._display.wanted and self._shown != self._recorder.cutter.count:
            self._shown = self._recorder.cutter.count
            try:
                self._display.show_steps(self._experience(CONTEXT), self.now())
            except InputError as error:  # a model from before an action was first tried
                self._recorder.dropped[f"no prediction: {error}"] += 1

    def _on_learn(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._recorder.release(settle=0)
        count = len(self._recorder.cutter.steps)
        self._asked = response.success = count >= FEWEST_STEPS
        response.message = (
            f"learning from {count} steps" if self._asked else f"only {count} steps so far"
        )
        return response

    def _on_capture_goal(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        frame = self._recorder.latest
        response.success, response.message = False, "there is no image yet"
        if frame is not None and frame.ndim == 3:
            self._robot = replace(self._robot, goal=frame)
            self._asked = len(self._recorder.cutter.steps) >= FEWEST_STEPS
            response.success, response.message = True, "this view is now the goal"
        return response

    def _report(self) -> Iterator[Status]:
        recorder = self._recorder
        topics = self._body.image_topic, self._body.command_topic
        problems = [f"{topic} is silent" for topic in topics if not recorder.heard[topic]]
        problems += self.import_problems()
        values = {"steps": recorder.cutter.count, "learning": not self._worker.idle}
        values |= drops(recorder.dropped)
        yield Status("inputs", WARN if problems else OK, "; ".join(problems) or "recording", values)
        yield self._status


def main() -> int:
    return run(PsrLearner)


if __name__ == "__main__":
    raise SystemExit(main())
