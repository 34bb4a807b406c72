"""One browser's uploads and its scenario for each. They are kept until removed, or unused for the retention time."""

import os
import secrets
import tempfile
import threading
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

from joblib.externals.loky.backend import resource_tracker

from polydomain.errors import InputError
from polydomain_pages import cache as cache_module
from polydomain_pages.scenario.scenario import Scenario
from polydomain_pages.scenario.user_data import DataSource

RETENTION_HOURS = float(os.environ.get("POLYDOMAIN_RETENTION_HOURS", 24))
MAX_UPLOADS = 5
"""Per browser. A further upload evicts the least recently used."""
_EVICTION_INTERVAL_SECONDS = 1

_workspaces: dict[str, Workspace] = {}
_lock = threading.RLock()


@cache
def _create_root_directory() -> Path:
    directory = tempfile.mkdtemp(prefix="polydomain-")
    resource_tracker.register(directory, "folder")  # a separate process deletes it, even after the server is killed
    return Path(directory)


def write_upload(name: str, content: bytes) -> DataSource:
    """Write a file to the server's private directory. The caller is responsible for deleting it."""
    path = _create_root_directory() / secrets.token_hex(8)
    try:
        path.write_bytes(content)
    except OSError as error:
        path.unlink(missing_ok=True)
        raise InputError(f"The server cannot store {name}: {error.strerror}.") from error
    return DataSource(str(path), name)


class Workspace:
    """The uploads and scenarios that all tabs of one browser share."""

    def __init__(self) -> None:
        self.session_ids: set[str] = set()
        self.last_used = time.time()
        self._uploads: dict[str, tuple[DataSource, Scenario | None]] = {}
        """By upload ID, least recently used first. The scenario is ``None`` until the file has been usable."""

    def add_upload(self, name: str, content: bytes) -> DataSource:
        """Store a file. Files that were never usable are replaced by it."""
        source = write_upload(name, content)
        with _lock:
            for upload_id in [key for key, (_, scenario) in self._uploads.items() if scenario is None]:
                self._delete_upload(upload_id)
            self._uploads[source.upload_id] = source, None
            for upload_id in list(self._uploads)[:-MAX_UPLOADS]:
                self._delete_upload(upload_id)
        return source

    def save_scenario(self, scenario: Scenario) -> None:
        """Record the latest scenario on an upload. A scenario on catalogue data is kept in the URL instead."""
        if source := scenario.data_config.source:
            with _lock:
                if self._uploads.pop(source.upload_id, None):
                    self._uploads[source.upload_id] = source, scenario

    def get_scenario(self, upload_id: str | None = None) -> Scenario | None:
        """Return the scenario on the upload ``upload_id``, or by default on the most recently used one."""
        with _lock:
            matches = [scenario for key, (_, scenario) in self._uploads.items() if upload_id in (None, key)]
        return next(filter(None, reversed(matches)), None)

    def get_unusable_upload(self) -> DataSource | None:
        """Return the latest upload if it has never been usable."""
        with _lock:
            source, scenario = next(reversed(self._uploads.values()), (None, None))
        return None if scenario else source

    def delete_uploads(self) -> None:
        """Delete every file, and the cached results that were computed from them."""
        with _lock:
            for upload_id in list(self._uploads):
                self._delete_upload(upload_id)
        cache_module.evict_stale_entries()

    def _delete_upload(self, upload_id: str) -> None:
        Path(self._uploads.pop(upload_id)[0].path).unlink(missing_ok=True)


def open_workspace(browser_token: str, session_id: str) -> Workspace:
    """Return a browser's workspace. It does not expire while the session ``session_id`` is connected."""
    with _lock:
        workspace = _workspaces.setdefault(browser_token, Workspace())
        workspace.session_ids.add(session_id)
        workspace.last_used = time.time()
        return workspace


def evict_expired(is_connected: Callable[[str], bool]) -> None:
    """Delete the workspaces that no connected session has had open for ``RETENTION_HOURS``."""
    with _lock:
        for browser_token, workspace in list(_workspaces.items()):
            if any(map(is_connected, workspace.session_ids)):
                workspace.last_used = time.time()
            elif time.time() - workspace.last_used > RETENTION_HOURS * 3600:
                _workspaces.pop(browser_token).delete_uploads()


@cache
def start_eviction(is_connected: Callable[[str], bool]) -> None:
    """Run ``evict_expired`` periodically, in one thread per process."""

    def evict_periodically() -> None:
        while True:
            time.sleep(_EVICTION_INTERVAL_SECONDS)
            evict_expired(is_connected)

    threading.Thread(target=evict_periodically, daemon=True).start()
