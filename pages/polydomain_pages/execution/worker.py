"""The start of a worker process. This module imports no numerical library, so that it runs before they load."""

import os
import threading
import time
from contextlib import suppress

import psutil

from polydomain_pages.garbage_collection import freeze_new_objects


def monitor_server(server_pid: int) -> None:
    """Exit this process when the process ``server_pid`` ends."""
    with suppress(psutil.NoSuchProcess):  # on Windows, os.getppid() is unchanged after the parent exits
        server = psutil.Process(server_pid)
        while server.is_running() and server.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(0)


def initialise_worker(server_pid: int) -> None:
    """Lower the worker's scheduling priority, tie its lifetime to ``server_pid``, and import the engine."""
    if hasattr(os, "nice"):
        os.nice(10)
    threading.Thread(target=monitor_server, args=(server_pid,), daemon=True).start()
    with freeze_new_objects():
        import polydomain_pages.execution.fit_job  # noqa: F401
