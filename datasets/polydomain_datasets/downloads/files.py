"""Locate data that is not bundled: under the directory POLYDOMAIN_DATA, or else in the download cache."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from polydomain.errors import InputError

DATA_DIRECTORY_VARIABLE = "POLYDOMAIN_DATA"
TIMEOUT_SECONDS = 5
"""The connect and read timeout of a download."""


def get_cache_directory() -> Path:
    """Return the per-user directory that caches downloads."""
    import pooch

    return pooch.os_cache("polydomain")


def find_local_path(name: str) -> Path | None:
    """Return the path of ``name`` under POLYDOMAIN_DATA, or None if the variable is unset or the path is missing."""
    root = os.environ.get(DATA_DIRECTORY_VARIABLE)
    return path if root and (path := Path(root).expanduser() / name).exists() else None


@dataclass(frozen=True)
class Download:
    """A downloadable file with a known checksum. ``name`` is its path relative to POLYDOMAIN_DATA or the cache."""

    name: str
    url: str
    sha256: str

    def is_available(self) -> bool:
        """Return whether the file is under POLYDOMAIN_DATA or in the cache."""
        return find_local_path(self.name) is not None or (get_cache_directory() / self.name).exists()

    def fetch_path(self) -> Path:
        """Return the file's local path, downloading it if necessary, after verifying its checksum."""
        if not (path := find_local_path(self.name)):
            return self._download_to_cache()
        if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != self.sha256:
            raise InputError(
                f"{self.name} in {DATA_DIRECTORY_VARIABLE} does not match its checksum. {self._manual_download_hint}"
            )
        return path

    def _download_to_cache(self) -> Path:
        import pooch

        cache_path = get_cache_directory() / self.name
        downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
        try:
            return Path(
                pooch.retrieve(self.url, self.sha256, cache_path.name, cache_path.parent, downloader=downloader)
            )
        except OSError as error:
            raise InputError(f"Could not download {self.name}. {self._manual_download_hint}") from error
        except ValueError as error:
            raise InputError(
                f"The download of {self.name} does not match its checksum. {self._manual_download_hint}"
            ) from error

    @property
    def _manual_download_hint(self) -> str:
        return (
            f"Fetch {self.url} and save it as {self.name} in the folder "
            f"that the environment variable {DATA_DIRECTORY_VARIABLE} names."
        )


@dataclass(frozen=True)
class LocalDirectory:
    """A directory that has no download, so the user must supply it under POLYDOMAIN_DATA."""

    name: str
    content_description: str

    def is_available(self) -> bool:
        """Return whether the directory exists under POLYDOMAIN_DATA."""
        return find_local_path(self.name) is not None

    def fetch_path(self) -> Path:
        """Return the directory's path, or raise an ``InputError`` that says what it must contain."""
        if path := find_local_path(self.name):
            return path
        raise InputError(
            f"The folder {self.name} was not found, and there is no download for it. "
            f"Put {self.content_description} in a folder {self.name} inside the folder "
            f"that the environment variable {DATA_DIRECTORY_VARIABLE} names."
        )
