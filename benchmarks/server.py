"""`enmf serve` on one core under wrk's load from another, while its model file is replaced."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

import enmf
from benchmarks.harness import markdown
from enmf.interactions import Interactions
from enmf.support.files import replacing

_CONNECTIONS, _SECONDS, _SWAPS = 4, 10, 10
_SCRIPT = """
local bodies, at = {%s}, 0
local headers = {["Content-Type"] = "application/json"}
request = function()
  at = at %% #bodies + 1
  return wrk.format("POST", "/recommend", headers, bodies[at])
end
"""
_METHOD = f"""Models of Online Retail; one user a request, each in turn, over {_CONNECTIONS}
connections for {_SECONDS} s. The server and wrk each have one core. In the rows with swaps, the
file is replaced {_SWAPS} times during the load.
"""


def report(data_dir: Path, out_dir: Path) -> str:
    if shutil.which("wrk") is None:
        return "Not run: wrk is not installed.\n"
    log = Interactions.read(data_dir / "online-retail" / "online_retail.csv.gz")
    rows = []
    for name in ("enmf-hybrid", "enmf-ls"):
        with tempfile.TemporaryDirectory() as folder:
            (model := enmf.create(name)).fit(log, verbose=0)
            model.save(path := Path(folder, "model.keras"))
            rows += [{"Model": f"`{name}`", **row} for row in loads(path)]
    return f"{markdown(pd.DataFrame(rows))}\n{_METHOD}"


def loads(path: Path, seconds: int = _SECONDS) -> Iterator[dict[str, Any]]:
    data, script = enmf.Ranker.load(path).data, path.with_name("requests.lua")
    users = data.users.ids[data.trained_users].tolist()
    script.write_text(_SCRIPT % ",".join(json.dumps(json.dumps({"user": one})) for one in users))
    ours, theirs = (["taskset", "-c", str(core)] for core in psutil.Process().cpu_affinity()[:2])
    command = [*ours, sys.executable, "-m", "enmf", "serve", f"--load={path}", "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr is not None
        url = server.stderr.readline().split()[-1]

        def load(duration: int, swaps: int = 0) -> str:
            wrk = ["wrk", "-t1", f"-c{_CONNECTIONS}", f"-d{duration}s", "--latency", f"-s{script}"]
            with subprocess.Popen([*theirs, *wrk, url], stdout=subprocess.PIPE, text=True) as run:
                for _ in range(swaps):
                    with replacing(path) as draft:
                        shutil.copy(path, draft)
                    time.sleep(duration / (swaps + 1))
                return run.communicate()[0]

        try:
            while " 0 requests in" in load(2):  # It is still loading its kernels.
                pass
            for swaps in (0, _SWAPS):
                found = load(seconds, swaps)
                yield {
                    "Swaps": swaps,
                    "Requests a second": f"{float(_after('Requests/sec:', found)):,.0f}",
                    "Median": _after("50%", found),
                    "99%": _after("99%", found),
                    "Failed": _failures(found),
                    "Memory": f"{psutil.Process(server.pid).memory_info().rss / 1e6:.0f} MB",
                }
        finally:
            server.terminate()


def _after(label: str, text: str) -> str:
    return re.findall(rf"^\s*{label}\s+(\S+)", text, re.MULTILINE)[0]


def _failures(text: str) -> int:
    lines = re.findall(r"(?:Socket errors|responses):(.*)", text)
    return sum(map(int, re.findall(r"\d+", " ".join(lines))))
