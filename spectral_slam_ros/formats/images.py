"""Image messages and picture files as arrays."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.files import blaming

# Each encoding's channels, number type, and the slice that gives red, green and blue, or grey.
RGB, BGR = slice(0, 3), slice(2, None, -1)
ENCODINGS = {
    **{
        f"{name}{8 * size}": (len(name), f"u{size}", order)
        for size in (1, 2)
        for name, order in (("rgb", RGB), ("rgba", RGB), ("bgr", BGR), ("bgra", BGR))
    },
    **dict.fromkeys(["mono8", "8uc1"], (1, "u1", RGB)),
    **dict.fromkeys(["mono16", "16uc1"], (1, "u2", RGB)),
    "16sc1": (1, "i2", RGB),
    "32fc1": (1, "f4", RGB),
    "8uc3": (3, "u1", BGR),
    **dict.fromkeys(["yuv422", "uyvy", "yuv422_yuy2", "yuyv"], (2, "u1", RGB)),
    **{
        f"bayer_{pattern}{8 * size}": (1, f"u{size}", RGB)
        for pattern in ("rggb", "bggr", "gbrg", "grbg")
        for size in (1, 2)
    },
}
DEPTH_HEADER = 12  # bytes before a compressedDepth's PNG: an integer and two floats


def pixels(message: Any) -> Array:
    """An Image or CompressedImage as (H, W, 3) in RGB, or as (H, W, 1).

    Colour is on the scale of bytes, with fractions if it had 16 bits. One channel keeps its own
    units, such as a depth's millimetres or metres, with 0 where there is no reading.
    """
    if not hasattr(message, "encoding"):
        if "compresseddepth" in message.format.lower():
            return _compressed_depth(bytes(message.data), message.format.lower())
        return _decompressed(io.BytesIO(message.data))
    encoding = message.encoding.lower()
    height = message.height
    width = message.width
    if encoding not in ENCODINGS:
        raise InputError(f"the image encoding {encoding!r} is not supported")
    channels, kind, order = ENCODINGS[encoding]
    number = np.dtype((">" if message.is_bigendian else "<") + kind)
    data = np.frombuffer(message.data, np.uint8)
    row = width * channels * number.itemsize
    if min(height, width) < 2 or message.step < row or len(data) < height * message.step:
        raise InputError("an image's data does not match its size")
    rows = np.ascontiguousarray(data[: height * message.step].reshape(height, -1)[:, :row])
    image = rows.view(number).astype(kind, copy=False).reshape(height, width, channels)
    if channels == 2:
        return _from_yuv(image, encoding in ("yuv422", "uyvy"))
    if encoding.startswith("bayer"):
        cells = (divmod(encoding[6:10].index(colour), 2) for colour in "rgb")
        even = image[: height // 2 * 2, : width // 2 * 2, 0]
        image = np.stack([even[y::2, x::2] for y, x in cells], axis=2)
    if image.shape[2] > 1 and kind == "u2":
        return image[..., order] / np.float32(257)
    return _finite(image[..., order])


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


def _finite(image: Array) -> Array:
    return np.nan_to_num(image, posinf=0, neginf=0) if image.dtype.kind == "f" else image


def _compressed_depth(data: bytes, form: str) -> Array:
    """image_transport's format, in which metres are quantized as  a / depth + b."""
    image = _decompressed(io.BytesIO(data[DEPTH_HEADER:]))
    if not form.startswith("32fc1"):
        return image
    a, b = np.frombuffer(data[4:DEPTH_HEADER], "<f4")
    with np.errstate(all="ignore"):
        return _finite(np.where(image > 0, a / (image - b), 0).astype(np.float32))


def _decompressed(file: Any) -> Array:
    try:
        picture = Image.open(file, formats=["JPEG", "PNG", "BMP", "TIFF", "PPM"])
        picture.draft(None, (96, 96))  # a JPEG decodes far quicker at a fraction of its size
        if picture.mode[0] in "IF":  # 16 or 32 bits, which a conversion would clip to white
            kind = np.float32 if picture.mode == "F" else np.uint16
            return _finite(np.atleast_3d(np.asarray(picture).astype(kind)))
        return np.atleast_3d(np.asarray(picture.convert("L" if picture.mode == "L" else "RGB")))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise InputError("a compressed image cannot be decoded") from None
