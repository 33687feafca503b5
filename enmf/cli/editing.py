"""Loading a model, changing it and saving it again, as `update` and `forget` do."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from enmf.cli import inputs, loading, outputs
from enmf.cli.options import Flags
from enmf.errors import InputError
from enmf.support.files import replacing, version_of

logger = logging.getLogger("enmf")


def define(flags: Flags) -> None:
    loading.define(flags)
    flags.add_text("out", "Where to save the model. By default in place of --load.")


@contextlib.contextmanager
def edited(flags: Flags) -> Iterator[Any]:
    flags.require("load")
    out = Path(flags.out or flags.load)
    if out.suffix != ".keras":
        raise InputError(f"--out must end in .keras, not {out}")
    outputs.check_file(out, inputs.check_files(flags))
    version = version_of(out)
    yield (model := loading.load(flags))
    with replacing(out) as draft:
        model.save(draft)
        # Replacing it would undo the other command, and could bring back someone forgotten.
        if version_of(out) != version:
            raise InputError(f"{out} changed while this command ran, and was kept: run it again")
    logger.info("Saved %s", out)
