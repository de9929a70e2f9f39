"""What the learner shows in RViz: the frame that it expects next, and its state space."""

import numpy as np
from geometry_msgs.msg import Point
from matplotlib.cm import viridis
from sensor_msgs.msg import Image
from std_msgs.msg import ColorRGBA, Float64MultiArray
from visualization_msgs.msg import Marker, MarkerArray

from spectral_slam_ros.nodes.common import LATCHED, BaseNode
from spectral_slam_ros.nodes.drawing import RED, WHITE, image_message, marker, replacing
from spectral_slam_ros.nodes.training import TrainingRun
from spectral_slam_ros.psr.camera import full_scale
from spectral_slam_ros.psr.experience import Experience

FRAME, CENTRE, SIZE = "map", complex(-2.5, 2.25), 0.6  # placed clear of the arena


class PsrDisplay:
    def __init__(self, node: BaseNode) -> None:
        self._image = node.create_publisher(Image, "~/predicted_image", 1)
        self._vector = node.create_publisher(Float64MultiArray, "~/prediction", 1)
        self._state_space = node.create_publisher(MarkerArray, "~/state_space", LATCHED)
        self._state = node.create_publisher(Marker, "~/state", 1)
        self._training_run: TrainingRun | None = None

    @property
    def has_subscribers(self) -> bool:
        publishers = self._image, self._vector, self._state
        return bool(self._training_run) and any(
            publisher.get_subscription_count() for publisher in publishers
        )

    def show_model(self, training_run: TrainingRun) -> None:
        self._training_run = training_run
        if training_run.embedding and training_run.values is not None:
            cloud = marker("states", Marker.SPHERE_LIST, CENTRE, (SIZE / 8,) * 3, WHITE)
            shades = viridis(
                (training_run.values - training_run.values.min())
                / (np.ptp(training_run.values) + 1e-12)
            )
            cloud.points = [
                Point(x=x, y=y, z=z) for x, y, z in (SIZE * training_run.embedding.points).tolist()
            ]
            cloud.colors = [ColorRGBA(r=r, g=g, b=b, a=a) for r, g, b, a in shades.tolist()]
            self._state_space.publish(replacing(FRAME, [cloud]))

    def show_prediction(self, recent: Experience, stamp: float) -> None:
        """The last step's observation, as the model predicted it from those before."""
        assert self._training_run
        model, embedding = self._training_run.model, self._training_run.embedding
        state = model.filter(recent)[-1:]
        expected = model.expect(state, model.validate_actions(recent.actions[-1:]))[0]
        if expected.ndim == 3:
            shown = expected * 255 / (full_scale(recent.observations) or 1)
            self._image.publish(image_message(np.clip(shown, 0, 255).astype(np.uint8), stamp))
        else:
            self._vector.publish(Float64MultiArray(data=np.ravel(expected).tolist()))
        if embedding:
            x, y, z = SIZE * embedding.project(model.beliefs(state))[0]
            dot = marker("state", Marker.SPHERE, CENTRE + complex(x, y), (SIZE / 3,) * 3, RED, z=z)
            dot.header.frame_id = FRAME
            self._state.publish(dot)
