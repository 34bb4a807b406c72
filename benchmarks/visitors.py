"""Load-test one server: time each edit of Z until the server has sent its charts, and the whole updated page.

    python benchmarks/visitors.py

The clients use Streamlit's WebSocket protocol directly, since 30 browsers would compete with the server for CPU.
"""

import asyncio
import json
import time
from http.client import HTTPConnection
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import numpy as np
import psutil
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import ClientConnection, connect

from driver import run_dashboard
from measures import measure_resident_bytes
from polydomain.descriptors.matrix import Matrix
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.execution.job import use_one_thread
from polydomain_pages.scenario.scenario import Scenario

CLIENT_COUNT = 30
EDITS_PER_CLIENT = 8
EDIT_INTERVAL_SECONDS = 5.0
INITIAL_SCENARIO = Scenario.create_initial()


class EditResult(NamedTuple):
    """The seconds from an edit to its preview and to the end of its script run, and the page's headline then."""

    preview_seconds: float
    page_seconds: float
    Z: Matrix
    headline: str


def post_json(url: str, path: str, document: object) -> bytes:
    connection = HTTPConnection(urlsplit(url).netloc)
    connection.request("POST", f"/{path}", json.dumps(document))
    with connection.getresponse() as response:
        if response.status != 200:
            raise RuntimeError(f"The preview failed with status {response.status}.")
        return response.read()


class DashboardClient:
    """One WebSocket session on the Explore page."""

    def __init__(self, url: str, socket: ClientConnection) -> None:
        self.url = url
        self.socket = socket
        self.edit_count = 0
        self.headline = ""
        self.grid: Any = None
        self.request = BackMsg()
        self.request.rerun_script.SetInParent()

    async def rerun_page(self) -> None:
        """Request a script run, and wait until it finishes."""
        state = self.request.rerun_script
        await self.socket.send(self.request.SerializeToString())
        while True:
            message = ForwardMsg.FromString(await self.socket.recv(decode=False))
            element = message.delta.new_element
            if element.bidi_component.component_name == "grid":
                self.grid = element.bidi_component
                state.fragment_id = message.delta.fragment_id
            elif 'class="pd-headline"' in element.html.body:
                self.headline = element.html.body
            elif message.HasField("page_info_changed"):
                state.query_string = message.page_info_changed.query_string
            elif message.HasField("script_finished"):
                return

    async def send_matrix(self, Z: Matrix) -> EditResult:
        """Request the preview of ``Z`` and then send it as an edit, as the grid does."""
        started = time.perf_counter()
        self.edit_count += 1
        grid_data = json.loads(self.grid.json)
        action = {
            "kind": "matrix",
            "layout": grid_data["layout"],
            "rows": Z.rows,
            "values": Z.values.tolist(),
            "count": self.edit_count,
        }
        await asyncio.to_thread(post_json, self.url, grid_data["preview_path"], action)
        preview_seconds = time.perf_counter() - started
        widgets = self.request.rerun_script.widget_states.widgets
        del widgets[:]
        widgets.add(id=self.grid.id, json_value=json.dumps({"outbox": {"client": "benchmark", "actions": [action]}}))
        await self.rerun_page()
        return EditResult(preview_seconds, time.perf_counter() - started, Z, self.headline)


async def run_session(url: str, seed: int, edit_count: int, interval_seconds: float) -> list[EditResult]:
    """Open the page and send ``edit_count`` random edits, ``interval_seconds`` apart with a random phase."""
    rng = np.random.default_rng(seed)
    Z = INITIAL_SCENARIO.z
    results = []
    async with connect(f"{url.replace('http', 'ws')}/_stcore/stream", max_size=None, proxy=None) as socket:
        await (client := DashboardClient(url, socket)).rerun_page()
        start = time.perf_counter() + interval_seconds * (1 + rng.random())
        for edit_index in range(edit_count):
            values = Z.values.copy()
            values.flat[rng.integers(values.size)] = round(rng.uniform(-1, 2), 4)
            Z = Matrix.of(Z.rows, Z.domains, values)
            await asyncio.sleep(start + edit_index * interval_seconds - time.perf_counter())
            results.append(await client.send_matrix(Z))
    return results


async def measure_load(url: str, server: psutil.Process) -> None:
    await run_session(url, 10**6, 1, 0)
    sessions = asyncio.gather(
        *(run_session(url, seed, EDITS_PER_CLIENT, EDIT_INTERVAL_SECONDS) for seed in range(CLIENT_COUNT))
    )
    peak = 0
    while not sessions.done():
        peak = max(peak, measure_resident_bytes(server))
        await asyncio.sleep(0.5)
    results = [result for session_results in sessions.result() for result in session_results]

    def matches_solo_run(result: EditResult) -> bool:
        score = FitJob.from_scenario(INITIAL_SCENARIO.with_recipe(descriptor=result.Z)).compute_outcome().score.mean
        return f"by {INITIAL_SCENARIO.data_config.metric.format_value(score)} " in result.headline

    print(f"{CLIENT_COUNT} visitors, {len(results)} edits, peak memory {peak / 2**30:.2f} GB.")
    print(f"{sum(map(matches_solo_run, results))} results equal those of a single visitor.\n")
    print("| Until the server has sent | Median | 95th percentile |\n|---|---|---|")
    for name, times in {
        "The charts": [result.preview_seconds for result in results],
        "The whole page": [result.page_seconds for result in results],
    }.items():
        print(f"| {name} | {np.median(times):.2f} s | {np.percentile(times, 95):.2f} s |")
    print()

    print("| Visitors come and gone | Edits | Memory |\n|---|---|---|")
    for client_count in range(1, 101):
        await run_session(url, 1000 + client_count, 10, 0)
        if client_count % 25 == 0:
            print(
                f"| {client_count} | {10 * client_count:,} | {measure_resident_bytes(server) / 2**20:.0f} MB |",
                flush=True,
            )


def main() -> None:
    use_one_thread()
    with run_dashboard() as url:
        asyncio.run(measure_load(url, psutil.Process().children()[-1]))


if __name__ == "__main__":
    main()
