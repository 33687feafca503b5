"""Time and memory at 1, 10 and 100 million generated rows, each job in a process of its own."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

import enmf
from benchmarks.harness import markdown, seconds, timed_fit
from enmf.interactions import Interactions, generate

SIZES = (1_000_000, 10_000_000, 100_000_000)
MODELS = {"enmf-ls": None, "enmf-u": 10, "userreg": None}  # With their epochs, if not the default.
_COMMAND_MODELS = {"enmf-ls": SIZES, "enmf-hybrid": SIZES[:2]}

_METHOD = """The logs are generated: a user for every 100 rows and an item for every 500, as a CSV
file of user, item, rating and time, in the order of time. Settings are the defaults, except that
`enmf-u` runs 10 of its 200 epochs; its last column uses the time that 200 such epochs would take.
Times leave out importing TensorFlow and, in the first table, loading the kernels. Memory is the
peak of the whole process, and its growth leaves out what the process held before it read the log.
Growth is against the size above. `enmf train` measures a model beside simple baselines, then trains
a second one on all rows. `enmf recommend` writes the top 10 of every user to a CSV file.
"""


def report(data_dir: Path, out_dir: Path) -> str:
    fits: dict[str, list[dict[str, float]]] = {model: [] for model in MODELS}
    commands: list[dict[str, str]] = []
    for rows in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            log, saved = f"{folder}/log.csv", f"{folder}/model.keras"
            _in_new_process(write_log, log, rows)
            for model, results in fits.items():
                results.append(_in_new_process(read_fit_save, model, log, saved))
            for model, sizes in _COMMAND_MODELS.items():
                if rows in sizes:
                    commands += _commands(model, rows, log, folder)
    lines = [line for model, results in fits.items() for line in _lines(model, results)]
    by_command = pd.DataFrame(commands).sort_values(["Command", "Model"], kind="stable")
    return "\n".join([markdown(pd.DataFrame(lines)), markdown(by_command), _METHOD])


def _commands(model: str, rows: int, log: str, folder: str) -> Iterator[dict[str, str]]:
    saved = f"{folder}/{model}.keras"
    for name, flags in (
        ("train", [f"--model={model}", f"--data={log}", f"--out={saved}", "--force"]),
        ("recommend", [f"--load={saved}", f"--out={folder}/{model}.csv"]),
    ):
        found = _in_new_process(command, name, *flags)
        yield (
            {"Command": f"`enmf {name}`", "Model": model, "Rows": f"{rows:,}"}
            | {"Time": _time(found["time"]), "Memory": _size(found["peak"])}
        )


def _lines(model: str, results: list[dict[str, float]]) -> list[dict[str, str]]:
    def growth(place: int, name: str) -> str:
        return f"{results[place][name] / results[place - 1][name]:.1f}x" if place else ""

    return [
        {"Model": model, "Rows": f"{rows:,}"}
        | {name.title(): _time(found[name]) for name in ("read", "fit", "epoch", "save")}
        | {"Memory": _size(found["peak"]), "File": _size(found["file"])}
        | {"Memory's growth": growth(place, "added"), "Growth of read + fit": growth(place, "all")}
        for place, (rows, found) in enumerate(zip(SIZES, results, strict=True))
    ]


def generated_log(rows: int) -> Interactions:
    log = generate(rows // 100, rows // 500, rows, groups=100, side=False)
    return log.take(np.argsort(np.asarray(log.times)))


def write_log(path: str, rows: int) -> None:
    log = generated_log(rows)
    columns = log.user_codes, log.item_codes, log.ratings, log.times
    csv.write_csv(pa.table(list(columns), ["user", "item", "rating", "time"]), path)


def read_fit_save(name: str, path: str, saved: str) -> dict[str, float]:
    enmf.create(name).fit(generated_log(400_000), epochs=1, verbose=0)
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    model, logs, before = enmf.create(name), [], peak_memory()
    found = {"read": seconds(lambda: logs.append(Interactions.read(path)))}
    found["fit"], found["epoch"] = timed_fit(model, logs[0], MODELS[name])
    found["save"] = seconds(lambda: model.save(saved))
    found |= {"file": Path(saved).stat().st_size, "peak": peak_memory()}
    left_out = model.defaults()["epochs"] - model.epochs if MODELS[name] else 0
    total = found["read"] + found["fit"] + left_out * found["epoch"]
    return found | {"all": total, "added": found["peak"] - before}


def command(*arguments: str) -> dict[str, float]:
    from enmf.cli.main import run

    if arguments[0] == "train":  # The other commands need no TensorFlow.
        import keras  # noqa: F401

    statuses = []
    elapsed = seconds(lambda: statuses.append(run(arguments)))
    if statuses != [0]:
        raise RuntimeError(f"enmf {arguments[0]} failed")
    return {"time": elapsed, "peak": peak_memory()}


def _in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    call = [sys.executable, "-m", __spec__.name, function.__name__, json.dumps(arguments)]
    done = subprocess.run(call, check=True, stdout=subprocess.PIPE, text=True)
    return json.loads(done.stdout.splitlines()[-1])


def peak_memory() -> int:
    """In bytes. `getrusage` would include the peak of the process that started this one."""
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kilobytes)


def _time(value: float) -> str:
    return f"{value:.3g} s"


def _size(value: float) -> str:
    return f"{value / 1e9:.2f} GB"


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
