"""The best settings on validation data. `python -m benchmarks.settings` searches for them anew."""

import argparse
import json
from pathlib import Path
from typing import Any

import enmf
from benchmarks.datasets import GENERATED, METRIC, REAL, load_split
from benchmarks.peers import PEERS
from enmf.support.files import replacing

MODELS = {**PEERS, "enmf-ls": enmf.LeastSquaresENMF}
_WIDE = "gowalla-wide"
_FILE = Path(__file__).with_suffix(".json")


def tuned(model: str, data: str, **changes: Any) -> Any:
    """A new model with the settings that the search chose."""
    return MODELS[model](**json.loads(_FILE.read_text())[data][model]["settings"] | changes)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.settings", description=__doc__)
    parser.add_argument("--data_dir", type=Path, required=True)
    parser.add_argument("--datasets", default=",".join([*REAL, GENERATED, _WIDE]))
    parser.add_argument("--models", default=",".join(MODELS))
    parser.add_argument("--trials", type=int, default=30)
    options = parser.parse_args()
    for data in options.datasets.split(","):
        train, validation, _ = load_split(data.removesuffix("-wide"), options.data_dir)
        search: dict[str, Any] = {"metric": METRIC, "trials": options.trials, "checks": 3}
        if data == _WIDE:
            search |= {"metric": "recall@20", "settings": {"dim": 512}, "max_epochs": 6}
        for model in ["enmf-ls"] if data == _WIDE else options.models.split(","):
            best = enmf.tune(MODELS[model], train, validation, **search)
            print(data, model, f"{best.value:.4f}", best.hparams, flush=True)
            stored = json.loads(_FILE.read_text()) if _FILE.exists() else {}
            entry = {"settings": best.settings, "trials": options.trials, best.metric: best.value}
            stored.setdefault(data, {})[model] = entry
            with replacing(_FILE) as draft:
                draft.write_text(json.dumps(stored, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
