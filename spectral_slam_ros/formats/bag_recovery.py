"""The storage files of a recorder that was killed, as whole ones. The originals are only read."""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

STORAGE = ".db3", ".mcap"
MAGIC = b"\x89MCAP0\r\n"
DATA_END, FOOTER = 0x0F, 0x02


def storage_files(folder: Path) -> list[Path]:
    """In the order of recording: bag_2 before bag_10."""
    files = (path for path in folder.iterdir() if path.suffix in STORAGE and path.stat().st_size)
    return sorted(files, key=lambda path: [*map(int, re.findall(r"\d+", path.stem))])


def recovered(path: Path, scratch: Path) -> Path:
    """The file itself if it was closed, or else a closed copy in a scratch folder."""
    copy = scratch / path.name
    if path.suffix == ".mcap":
        return path if _has_footer(path) else _with_footer(path, copy)
    if not (journals := [*path.parent.glob(f"{path.name}-[wj]*")]):
        return path
    for file in (path, *journals):
        shutil.copyfile(file, scratch / file.name)
    with closing(sqlite3.connect(copy)) as database:  # this plays the journal
        database.execute("PRAGMA journal_mode = DELETE")
    return copy


def _has_footer(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(MAGIC), 1))
        return file.read() == MAGIC


def _with_footer(path: Path, copy: Path) -> Path:
    """Its whole records, and a footer that points to no summary. A reader then scans them."""
    shutil.copyfile(path, copy)
    size, end = path.stat().st_size, len(MAGIC)
    with copy.open("r+b") as file:
        while file.seek(end) + 9 <= size:
            opcode, length = file.read(1)[0], int.from_bytes(file.read(8), "little")
            # A chunk that is still being written has no length yet.
            if opcode in (0, DATA_END) or not length or end + 9 + length > size:
                break
            end += 9 + length
        file.truncate(file.seek(end))
        for opcode, length in ((DATA_END, 4), (FOOTER, 20)):
            file.write(bytes([opcode]) + length.to_bytes(8, "little") + bytes(length))
        file.write(MAGIC)
    return copy
