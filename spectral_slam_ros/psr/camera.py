"""Images of any size as thumbnails."""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError

TAPS = 6  # samples along each side of a thumbnail's pixel; more would only cost time


def thumbnail_shape(images: Array, size: int) -> tuple[int, int, int]:
    """Height, width and channels, for images (T, H, W) or (T, H, W, 3)."""
    if images.ndim < 3 or images.shape[3:] not in ((), (1,), (3,), (4,)):
        raise InputError(f"images must be (T, H, W) or (T, H, W, 3), not {images.shape}")
    return (
        min(images.shape[1], size),
        min(images.shape[2], size),
        3 if images.shape[3:] >= (3,) else 1,
    )


def thumbnails(images: Array, shape: tuple[int, ...]) -> Array:
    """Images averaged down to a height, a width and 1 or 3 channels, in their own number type."""
    thumbnail_shape(images, 1)
    images = images.reshape(*images.shape[:3], -1)[..., :3]
    if images.shape[1:] == tuple(shape):
        return images
    if images.shape[3] < shape[2]:
        raise InputError("the model was learned in colour, and these images are grey")
    taps = [
        min(-(-own // wanted), TAPS) for own, wanted in zip(images.shape[1:3], shape, strict=False)
    ]
    rows, columns = (
        ((np.arange(wanted * count) + 0.5) * own / (wanted * count)).astype(int)
        for own, wanted, count in zip(images.shape[1:3], shape, taps, strict=False)
    )
    small = np.empty((len(images), *shape), images.dtype)
    for first in range(0, len(images), 256):
        picked = images[first : first + 256, rows][:, :, columns]
        means = picked.reshape(len(picked), shape[0], taps[0], shape[1], taps[1], -1).mean(
            axis=(2, 4), dtype=np.float32
        )
        means = means if shape[2] == means.shape[3] else means.mean(axis=3, keepdims=True)
        small[first : first + 256] = means if images.dtype.kind == "f" else np.round(means)
    return small


def enlarged(small: Array, shape: tuple[int, ...]) -> Array:
    """Thumbnails at the size, and with the channels, of images of this shape."""
    rows, columns = (
        np.arange(wanted) * own // wanted
        for own, wanted in zip(small.shape[1:3], shape, strict=False)
    )
    large = small[:, rows][:, :, columns]
    return large.mean(axis=3) if len(shape) == 2 else large
