"""The whole process of `enmf train` on the ML-1M file, beside merely importing TensorFlow."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import Row, median_seconds, seconds


def run(data_dir: Path) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}

        def python(*arguments: str) -> None:
            command = [sys.executable, *arguments]
            subprocess.run(command, env=environment, check=True, capture_output=True)

        flags = f"--data={data_dir / 'ml-1m' / 'ratings.dat'}", f"--out={folder}/model.keras"
        train = partial(python, "-m", "enmf", "train", *flags)
        bare = median_seconds(partial(python, "-c", "import tensorflow"), 3, warm_up=False)
        times = {"first ever, compiling kernels": seconds(train)}
        times["later runs"] = median_seconds(train, 3, warm_up=False)
    return [
        Row(
            f"`enmf train`, {when}",
            "ml-1m",
            ours,
            "`import tensorflow`",
            bare,
            f"{ours - bare:+.1f} s",
        )
        for when, ours in times.items()
    ]
