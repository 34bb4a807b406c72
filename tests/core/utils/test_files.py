import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from polydomain import InputError
from polydomain.utils.files import write_file


def test_replaced_file_keeps_mode(tmp_path):
    (path := tmp_path / "private.csv").write_bytes(b"old")
    path.chmod(0o600)
    write_file(path, b"new")
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", 0o600)
    assert list(tmp_path.iterdir()) == [path]


def test_fifo_is_written_and_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as executor:
        received = executor.submit(path.read_bytes)
        write_file(path, b"rows")
        assert received.result(timeout=10) == b"rows"
    assert path.is_fifo()


def test_symlink_is_followed(tmp_path):
    (link := tmp_path / "latest.csv").symlink_to(tmp_path / "first.csv")
    write_file(link, b"rows")
    assert link.is_symlink()
    assert (tmp_path / "first.csv").read_bytes() == b"rows"


def test_missing_directory_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="cannot be written: No such file"):
        write_file(tmp_path / "absent" / "out.csv", b"rows")
