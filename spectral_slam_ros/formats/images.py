"""Image messages and picture files as arrays of bytes."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.files import blaming

# Each encoding's channels, bytes a channel, and the slice that gives red, green and blue, or grey.
RGB, BGR = slice(0, 3), slice(2, None, -1)
ENCODINGS = {
    **{
        f"{name}{8 * size}": (len(name), size, order)
        for size in (1, 2)
        for name, order in (("rgb", RGB), ("rgba", RGB), ("bgr", BGR), ("bgra", BGR))
    },
    **dict.fromkeys(["mono8", "8uc1"], (1, 1, RGB)),
    **dict.fromkeys(["mono16", "16uc1"], (1, 2, RGB)),
    "8uc3": (3, 1, BGR),
    **dict.fromkeys(["yuv422", "uyvy", "yuv422_yuy2", "yuyv"], (2, 1, RGB)),
    **{f"bayer_{pattern}8": (1, 1, RGB) for pattern in ("rggb", "bggr", "gbrg", "grbg")},
}


def pixels(message: Any) -> Array:
    """An Image or CompressedImage as bytes (H, W, 3) in RGB, or (H, W, 1)."""
    if not hasattr(message, "encoding"):
        return _decompressed(io.BytesIO(message.data))
    encoding = message.encoding.lower()
    height = message.height
    width = message.width
    if encoding not in ENCODINGS:
        raise InputError(f"the image encoding {encoding!r} is not supported")
    channels, size, order = ENCODINGS[encoding]
    data = np.frombuffer(message.data, np.uint8)
    row = width * channels * size
    if min(height, width) < 2 or message.step < row or len(data) < height * message.step:
        raise InputError("an image's data does not match its size")
    rows = data[: height * message.step].reshape(height, -1)[:, :row]
    image = rows.reshape(height, width, channels, size)[..., 0 if message.is_bigendian else -1]
    if encoding.startswith("bayer"):
        cells = (divmod(encoding[6:10].index(colour), 2) for colour in "rgb")
        even = image[: height // 2 * 2, : width // 2 * 2, 0]
        return np.stack([even[y::2, x::2] for y, x in cells], axis=2)
    return _from_yuv(image, encoding in ("yuv422", "uyvy")) if channels == 2 else image[..., order]


def read_picture(path: str) -> Array:
    with blaming(Path(path)), Path(path).expanduser().open("rb") as file:
        return _decompressed(file)


def _from_yuv(image: Array, colour_first: bool) -> Array:
    stride = 2 * max(image.shape[1] // 256, 1)  # the thumbnail needs no more
    pairs = image[:: stride // 2, : image.shape[1] // 2 * 2]
    luma, chroma = pairs[..., int(colour_first)], pairs[..., int(not colour_first)]
    planes = [
        Image.fromarray(np.ascontiguousarray(p[:, ::stride])) for p in (luma, chroma, chroma[:, 1:])
    ]
    return np.asarray(Image.merge("YCbCr", planes).convert("RGB"))


def _decompressed(file: Any) -> Array:
    try:
        picture = Image.open(file, formats=["JPEG", "PNG", "BMP", "TIFF", "PPM"])
        picture.draft(None, (96, 96))  # a JPEG decodes far quicker at a fraction of its size
        return np.atleast_3d(np.asarray(picture.convert("L" if picture.mode == "L" else "RGB")))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise InputError("a compressed image cannot be decoded") from None
