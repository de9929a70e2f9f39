import io

import numpy as np
import pytest
from PIL import Image
from rosbags.rosbag2 import Writer

from spectral_slam_ros import InputError, load_model, read_experience
from spectral_slam_ros.cli.main import main
from spectral_slam_ros.formats.bag_writer import STORE, blank
from spectral_slam_ros.formats.images import pixels
from spectral_slam_ros.formats.messages import set_stamp
from spectral_slam_ros.psr.settings import RobotSettings
from spectral_slam_ros.sim.arena import explored

COLOUR = (200, 120, 40)
Y, U, V = Image.new("RGB", (1, 1), COLOUR).convert("YCbCr").getpixel((0, 0))


def image(encoding, data, width, padding=0, big=False):
    message, rows = blank("sensor_msgs/msg/Image"), np.pad(np.uint8(data), ((0, 0), (0, padding)))
    message.encoding, message.width, message.is_bigendian = encoding, width, big
    (message.height, message.step), message.data = rows.shape, rows.ravel()
    return message


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize(
    ("encoding", "rows", "big"),
    [
        ("rgb8", [[200, 120, 40] * 2] * 2, False),
        ("bgr8", [[40, 120, 200] * 2] * 2, False),
        ("rgba8", [[200, 120, 40, 255] * 2] * 2, False),
        ("bgra8", [[40, 120, 200, 255] * 2] * 2, False),
        ("rgb16", [[9, 200, 9, 120, 9, 40] * 2] * 2, False),
        ("bgr16", [[40, 9, 120, 9, 200, 9] * 2] * 2, True),
        ("yuv422", [[U, Y, V, Y]] * 2, False),
        ("yuv422_yuy2", [[Y, U, Y, V]] * 2, False),
        ("bayer_rggb8", [[200, 120], [120, 40]], False),
        ("bayer_gbrg8", [[120, 40], [200, 120]], False),
    ],
)
def test_encodings(encoding, rows, big, padding):
    found = pixels(image(encoding, np.tile(rows, (2, 2)), 4, padding, big))
    assert found.shape[2] == 3 and abs(found.astype(int) - COLOUR).max() <= 2


@pytest.mark.parametrize("form", ["JPEG", "PNG"])
def test_compressed(form):
    file, message = io.BytesIO(), blank("sensor_msgs/msg/CompressedImage")
    Image.new("RGB", (640, 480), COLOUR).save(file, form)
    message.data = np.frombuffer(file.getvalue(), np.uint8)
    assert abs(pixels(message).astype(int) - COLOUR).max() <= 3
    message.data = message.data[:40]
    with pytest.raises(InputError, match="decoded"):
        pixels(message)


@pytest.mark.parametrize("big", [False, True])
@pytest.mark.parametrize(("encoding", "kind"), [("16UC1", "u2"), ("mono16", "u2"), ("32FC1", "f4")])
def test_depth_keeps_its_detail(encoding, kind, big):
    depths = 1000 + np.arange(12).reshape(3, 4)
    data = depths.astype((">" if big else "<") + kind).view(np.uint8)
    np.testing.assert_array_equal(pixels(image(encoding, data, 4, 3, big))[..., 0], depths)


def test_a_depth_with_no_reading_is_zero():
    data = np.float32([[np.nan, np.inf], [-np.inf, 1.5]]).view(np.uint8)
    assert pixels(image("32FC1", data, 2)).ravel().tolist() == [0, 0, 0, 1.5]


@pytest.mark.parametrize("form", ["png", "16UC1; compressedDepth png", "32FC1; compressedDepth"])
def test_compressed_depth(form):
    file, message = io.BytesIO(), blank("sensor_msgs/msg/CompressedImage")
    stored = np.uint16(1000 + np.arange(12).reshape(3, 4))
    file.write(np.float32([0, 3000, -5]).tobytes() if "Depth" in form else b"")
    file.write(png_of(stored))
    message.format, message.data = form, np.frombuffer(file.getvalue(), np.uint8)
    expected = 3000 / (stored + 5) if "32F" in form else stored
    np.testing.assert_allclose(pixels(message)[..., 0], expected, 1e-6)


def png_of(array):
    Image.fromarray(array).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_bad_images():
    with pytest.raises(InputError, match="64fc1"):
        pixels(image("64FC1", np.zeros((2, 16)), 2))
    with pytest.raises(InputError, match="size"):
        pixels(image("rgb8", np.zeros((2, 5)), 2))


def test_a_recorded_bag_gives_the_steps_back(tmp_path):
    run, velocities = explored(steps=400), np.reshape(RobotSettings.velocities, (-1, 2))
    with Writer(tmp_path / "bag", version=8) as writer:
        kinds = {
            "/base/cmd": "geometry_msgs/msg/Twist",
            "/reward": "std_msgs/msg/Float64",
            "/cam/raw": "sensor_msgs/msg/Image",
        }
        topics = [
            writer.add_connection(topic, kind, typestore=STORE) for topic, kind in kinds.items()
        ]
        for step, (frame, action, value) in enumerate(
            zip(run.observations, run.actions, run.rewards, strict=True), 1
        ):
            command, reward = blank("geometry_msgs/msg/Twist"), blank("std_msgs/msg/Float64")
            (command.linear.x, command.angular.z), reward.data = velocities[action], value
            picture = image("rgb8", frame.repeat(2, 0).repeat(3, 1).reshape(32, -1), 48)
            set_stamp(picture.header.stamp, step / 2)
            for topic, message, early in zip(
                topics, (command, reward, picture), (400, 1, 0), strict=True
            ):
                writer.write(
                    topic, (step * 500 - early) * 10**6, STORE.serialize_cdr(message, topic.msgtype)
                )
    found = read_experience(tmp_path / "bag")
    for name in ("observations", "actions", "rewards", "episode_starts"):
        np.testing.assert_array_equal(getattr(found, name), getattr(run, name))

    model, policy, picture = (
        str(tmp_path / name) for name in ("model.npz", "policy.npz", "figure.png")
    )
    assert main(["learn", str(tmp_path / "bag"), "-o", model, "--plot", picture]) == 0
    assert main(["plan", model, "-o", policy, "--plot", picture]) == 0
    np.testing.assert_array_equal(load_model(policy).robot.velocities, velocities)
    assert Image.open(picture).width > 1500

    Image.fromarray(run.observations[200]).save(picture)
    assert main(["plan", model, "-o", policy, "--goal-image", picture]) == 0
    np.testing.assert_array_equal(load_model(policy).robot.goal, run.observations[200])
