"""Atomic writing of output files."""

import os
import secrets
import stat
from pathlib import Path

from polydomain.errors import InputError


def write_file(path: str | Path, content: bytes) -> None:
    """Replace a regular file atomically and keep its mode. A FIFO or a device is written to, not replaced."""
    path = Path(path).expanduser()
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(content)
        else:
            _replace_file(path.resolve(), content)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error


def _replace_file(path: Path, content: bytes) -> None:
    temporary_path = path.parent / f".{secrets.token_hex(8)}.part"
    file = temporary_path.open("xb")
    try:
        with file:
            if path.exists():  # before the write, so that the content of a private file is never readable by others
                temporary_path.chmod(stat.S_IMODE(path.stat().st_mode))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
