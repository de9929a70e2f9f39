"""The TF tree, as the latest transform to each frame. tf2_ros would also cost a thread."""

from typing import Any

from spectral_slam_ros.formats.messages import Placement, placement, stamp_of

IDENTITY: Placement = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0


class Frames:
    def __init__(self) -> None:
        self._links: dict[str, tuple[str, Placement, float]] = {}  # by child: parent, pose, stamp

    def add(self, message: Any, static: bool = False) -> None:
        for link in message.transforms:
            pose = placement(link.transform.translation, link.transform.rotation)
            parent, stamp = link.header.frame_id.lstrip("/"), 0.0 if static else stamp_of(link)
            self._links[link.child_frame_id.lstrip("/")] = parent, pose, stamp

    def lookup(self, parent: str, child: str) -> tuple[float, Placement] | None:
        """The latest stamp on the way and the child's pose; None if they are not connected."""
        from_parent, from_child = self._ancestors(parent), self._ancestors(child)
        if not (shared := next((frame for frame in from_child if frame in from_parent), None)):
            return None
        (up, back), (down, pose) = from_parent[shared], from_child[shared]
        return max(up, down), composed(_inverse(back), pose)

    def lever_arm(self, base: str, pattern: str, tag: str) -> tuple[float, float, float] | None:
        found = self.lookup(base, pattern.replace("{tag}", tag)) if pattern else None
        return found[1][:3] if found else None

    def _ancestors(self, frame: str) -> dict[str, tuple[float, Placement]]:
        """A frame's pose in itself and in each frame above it."""
        found, stamp, pose = {}, 0.0, IDENTITY
        while frame not in found:
            found[frame] = stamp, pose
            if frame in self._links:
                frame, link, time = self._links[frame]
                stamp, pose = max(stamp, time), composed(link, pose)
        return found


def composed(outer: Placement, inner: Placement) -> Placement:
    rotation = outer[3:]
    x, y, z, _ = _product(_product(rotation, (*inner[:3], 0.0)), _conjugate(rotation))
    return outer[0] + x, outer[1] + y, outer[2] + z, *_product(rotation, inner[3:])


def _inverse(pose: Placement) -> Placement:
    back = 0.0, 0.0, 0.0, *_conjugate(pose[3:])
    return composed(back, (-pose[0], -pose[1], -pose[2], *IDENTITY[3:]))


Quaternion = tuple[float, float, float, float]


def _conjugate(q: Quaternion) -> Quaternion:
    return -q[0], -q[1], -q[2], q[3]


def _product(one: Quaternion, other: Quaternion) -> Quaternion:
    (a, b, c, d), (x, y, z, w) = one, other
    return (
        d * x + a * w + b * z - c * y,
        d * y + b * w + c * x - a * z,
        d * z + c * w + a * y - b * x,
        d * w - a * x - b * y - c * z,
    )
