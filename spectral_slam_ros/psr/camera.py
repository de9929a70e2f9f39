"""Images of any size as thumbnails."""

import math

import numpy as np
from scipy import sparse

from spectral_slam_ros.arrays import Array, batches, in_batches
from spectral_slam_ros.errors import InputError

TAPS = 6  # samples along each side of a thumbnail's pixel; more would only cost time


def thumbnail_shape(images: Array, size: int) -> tuple[int, int, int]:
    """Height, width and channels, for images (T, H, W) or (T, H, W, 3)."""
    if images.ndim < 3 or images.shape[3:] not in ((), (1,), (3,), (4,)):
        raise InputError(f"images must be (T, H, W) or (T, H, W, 3), not {images.shape}")
    channels = 3 if images.shape[3:] >= (3,) else 1
    return min(images.shape[1], size), min(images.shape[2], size), channels


def thumbnails(images: Array, shape: tuple[int, ...]) -> Array:
    """Images averaged down to a height, a width and 1 or 3 channels, in their own number type."""
    thumbnail_shape(images, 1)
    images = images.reshape(*images.shape[:3], -1)[..., :3]
    if images.shape[1:] == tuple(shape):
        return images
    if images.shape[3] < shape[2]:
        raise InputError("the model was learned in colour, and these images are grey")
    rows, columns = _taps(images.shape[1], shape[0]), _taps(images.shape[2], shape[1])

    def averaged(batch: Array) -> Array:
        picked = batch[:, rows.ravel()][:, :, columns.ravel()]
        means = picked.reshape(len(batch), *rows.shape, *columns.shape, -1).mean((2, 4), np.float32)
        if means.shape[3] > shape[2]:
            means = means.mean(axis=3, keepdims=True)
        return (means if batch.dtype.kind == "f" else np.round(means)).astype(batch.dtype)

    return in_batches(averaged, images, 256)


def enlarged(small: Array, shape: tuple[int, ...]) -> Array:
    """Nearest-neighbour upsampling of thumbnails to an image shape, (H, W) or (H, W, C)."""
    rows, columns = (
        np.arange(target) * source // target
        for source, target in zip(small.shape[1:3], shape, strict=False)
    )
    large = small[:, rows][:, :, columns]
    return large.mean(axis=3) if len(shape) == 2 else large


def mean_pictures(small: Array, shares: sparse.csr_matrix) -> Array:
    """The mean thumbnail of each of V groups, in which the thumbnails have shares (T, V)."""
    pixels = small.reshape(len(small), -1)
    sums = sum(shares[part].T @ pixels[part].astype(np.float32) for part in batches(len(small)))
    means = sums / (np.asarray(shares.sum(axis=0)).T + 1e-9)
    return means.reshape(-1, *small.shape[1:]).astype(np.float32)


def full_scale(image: Array) -> float:
    """Full brightness. Only bytes have a known one; depths and counts take their largest value."""
    return 255.0 if image.dtype == np.uint8 else float(abs(image).max())


def _taps(source: int, target: int) -> Array:
    """(target, taps): along one axis, the source pixels that each target pixel averages."""
    count = target * min(math.ceil(source / target), TAPS)
    return ((np.arange(count) + 0.5) * source / count).astype(int).reshape(target, -1)
