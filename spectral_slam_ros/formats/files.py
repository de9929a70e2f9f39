"""Reading and writing with one kind of error, and without half-written files."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from spectral_slam_ros.errors import InputError

MAX_TEXT_BYTES = 2_000_000_000
SCRATCH = ".partial-"


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn what goes wrong with a file into one `InputError` that names it."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except (InputError, yaml.YAMLError) as error:
        cause = " ".join(str(error).split())
        raise InputError(cause if cause.startswith(str(path)) else f"{path}: {cause}") from error


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"the limit for a text file is {MAX_TEXT_BYTES / 1e9:g} GB")
    text = path.read_text(encoding="utf-8-sig")
    if not text.strip():
        raise InputError("the file is empty")
    return text


def count_lines(path: Path) -> int:
    """Without holding the file."""
    with path.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(partial(file.read, 1 << 20), b""))


class _Loader(yaml.BaseLoader):
    """Mappings, lists and text alone: `007` and `no` stay as they were typed."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping, seen = super().construct_mapping(node, deep), set()
        for key, _ in node.value:  # PyYAML would let the last of two silently win
            if key.value in seen:
                raise InputError(f"line {key.start_mark.line + 1}: {key.value} is listed twice")
            seen.add(key.value)
        return mapping


def read_yaml(path: Path) -> Any:
    return yaml.load(read_text(path), _Loader)


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A scratch folder whose contents move into `folder` once all are written and on disk."""
    with blaming(folder):
        if folder.is_file():
            raise InputError("this is a file, where a folder is needed")
        folder.mkdir(parents=True, exist_ok=True)
        _clear_abandoned(folder)
        with TemporaryDirectory(prefix=SCRATCH, dir=folder) as scratch, _locked(Path(scratch)):
            yield Path(scratch)
            for path in filter(Path.is_file, Path(scratch).rglob("*")):
                with path.open("rb") as file:
                    os.fsync(file.fileno())
            for path in list(Path(scratch).iterdir()):
                if (target := folder / path.name).is_file():
                    shutil.copymode(target, path)
                path.replace(target)


def keep(path: Path) -> Path:
    """Copy a file to a free name beside it, before it is replaced."""
    names = (path.with_name(f"{path.name}.bak{n or ''}") for n in count())
    return Path(shutil.copy2(path, next(name for name in names if not name.exists())))


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """A lock ends with its process, however that dies."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _clear_abandoned(folder: Path) -> None:
    """An empty one may be about to be locked."""
    for scratch in folder.glob(f"{SCRATCH}*"):
        with suppress(OSError):
            if any(scratch.iterdir()) or time.time() - scratch.stat().st_mtime > 60:
                with _locked(scratch):
                    shutil.rmtree(scratch)


def write_bytes(path: Path, data: bytes) -> None:
    path = path.expanduser().resolve()  # a symbolic link keeps pointing at the file
    if path.is_dir():
        raise InputError(f"{path}: this is a folder; name a file")
    with staged(path.parent) as scratch:
        (scratch / path.name).write_bytes(data)
