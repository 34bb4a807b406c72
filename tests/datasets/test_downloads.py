import hashlib
import socket
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from polydomain.errors import InputError
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_datasets.downloads import files
from polydomain_datasets.downloads.files import Download
from polydomain_datasets.loaders import faces

CONTENT = b"one small file"


@pytest.fixture(autouse=True)
def empty_data_directories(tmp_path, monkeypatch):
    (tmp_path / "data" / "set").mkdir(parents=True)
    monkeypatch.setenv("POLYDOMAIN_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(files, "get_cache_directory", lambda: tmp_path / "cache")


def make_download(port):
    return Download("set/file.bin", f"http://127.0.0.1:{port}/file.bin", hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture
def served_download(tmp_path):
    (tmp_path / "file.bin").write_bytes(CONTENT)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield make_download(server.server_port)
        server.shutdown()


@pytest.fixture
def idle_socket():
    with socket.socket() as idle:
        idle.bind(("127.0.0.1", 0))
        yield idle


def test_download_is_cached(served_download, tmp_path):
    assert not served_download.is_available()
    assert served_download.fetch_path().read_bytes() == CONTENT
    (tmp_path / "file.bin").unlink()
    assert served_download.is_available()
    assert served_download.fetch_path() == tmp_path / "cache" / "set" / "file.bin"


def test_corrupt_cached_file_is_downloaded_again(served_download):
    served_download.fetch_path().write_bytes(b"damaged")
    assert served_download.fetch_path().read_bytes() == CONTENT


def test_download_with_wrong_checksum_is_not_cached(served_download):
    with pytest.raises(InputError, match="does not match its checksum"):
        replace(served_download, sha256="0" * 64).fetch_path()
    assert not served_download.is_available()


def test_http_404_raises_input_error(served_download, tmp_path):
    (tmp_path / "file.bin").unlink()
    with pytest.raises(InputError, match="Could not download"):
        served_download.fetch_path()


@pytest.mark.parametrize("failure", ["connection refused", "timeout"])
def test_connection_error_names_url_and_destination(idle_socket, monkeypatch, failure):
    monkeypatch.setattr(files, "TIMEOUT_SECONDS", 0.1)
    if failure == "timeout":
        idle_socket.listen()
    download = make_download(idle_socket.getsockname()[1])
    with pytest.raises(InputError, match=f"Fetch {download.url} and save it as set/file.bin .* POLYDOMAIN_DATA"):
        download.fetch_path()


def test_local_file_takes_precedence_and_is_verified(idle_socket, tmp_path):
    download = make_download(idle_socket.getsockname()[1])
    local_path = tmp_path / "data" / "set" / "file.bin"
    local_path.write_bytes(CONTENT)
    assert download.is_available()
    assert download.fetch_path() == local_path
    local_path.write_bytes(b"<html>")
    with pytest.raises(InputError, match="in POLYDOMAIN_DATA does not match its checksum"):
        download.fetch_path()


def test_missing_directory_error_describes_contents():
    with pytest.raises(InputError, match=r"CMU Face Images.*cmu_faces.*POLYDOMAIN_DATA"):
        faces.DIRECTORY.fetch_path()


@pytest.mark.parametrize(
    ("key", "distribution"),
    [("flights", "included"), ("gait-pairs", "included"), ("school", "download"), ("faces-pairs", "folder")],
)
def test_only_included_datasets_are_available_without_files(key, distribution):
    assert CATALOGUE[key].distribution == distribution
    assert CATALOGUE[key].available() == (distribution == "included")
