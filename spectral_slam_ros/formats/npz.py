"""NumPy's files of plain arrays. Nothing in them is ever unpickled."""

import io
import zipfile
import zlib
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.files import write_bytes

MAX_BYTES = 8_000_000_000  # unpacked
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, MemoryError)


def read_arrays(file: BinaryIO) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"the limit is {MAX_BYTES / 1e9:g} GB unpacked")
            read = partial(np.lib.format.read_array, allow_pickle=False)
            return {
                name.removesuffix(".npy"): read(archive.open(name)) for name in archive.namelist()
            }
    except DAMAGE as error:
        raise InputError(f"not an .npz of plain arrays, or a truncated one ({error})") from error


def save_array(path: Path, array: Array) -> None:
    file = io.BytesIO()
    np.save(file, array)
    write_bytes(path, file.getvalue())
