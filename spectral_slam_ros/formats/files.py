"""Reading and writing with one kind of error, and without half-written files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from spectral_slam_ros.errors import InputError

MAX_TEXT_BYTES = 2_000_000_000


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
        with TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
            yield Path(scratch)
            for path in filter(Path.is_file, Path(scratch).rglob("*")):
                with path.open("rb") as file:
                    os.fsync(file.fileno())
            for path in list(Path(scratch).iterdir()):
                path.replace(folder / path.name)


def write_bytes(path: Path, data: bytes) -> None:
    path = path.expanduser().resolve()  # a symbolic link keeps pointing at the file
    if path.is_dir():
        raise InputError(f"{path}: this is a folder; name a file")
    with staged(path.parent) as scratch:
        (scratch / path.name).write_bytes(data)
