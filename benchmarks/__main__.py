"""Runs the suites of benchmarks, prints their tables, and writes them to a folder."""

import argparse
import importlib
import os
from pathlib import Path

SUITES = (
    *("ranking", "least_squares", "quality", "command", "rating", "baselines", "calls"),
    *("one_user", "nightly", "server", "scale", "workers", "gpu"),
    *("next_item", "next_item_signals", "next_item_speed", "attributes", "attributes_lightfm"),
)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--data_dir", type=Path, required=True, help="the folder of data sets")
    parser.add_argument("--out_dir", type=Path, default=Path("docs/results"))
    parser.add_argument("--suites", default=",".join(SUITES), help="default: %(default)s")
    options = parser.parse_args()
    if unknown := set(options.suites.split(",")) - set(SUITES):
        parser.error(f"no suite {', '.join(unknown)}; choose from {', '.join(SUITES)}")

    # These would hold the peers' BLAS to older instructions. It reads them when NumPy is imported.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    from benchmarks import harness

    for name in options.suites.split(","):
        suite = importlib.import_module(f"benchmarks.{name}")
        if hasattr(suite, "report"):  # It lays out its own results.
            harness.write(name, suite.report(options.data_dir, options.out_dir), options.out_dir)
        else:
            harness.record(name, suite.run(options.data_dir), options.out_dir)


if __name__ == "__main__":
    main()
