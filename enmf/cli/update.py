"""enmf update --load=model.keras --data=today.csv [--keep=90d]

Adds new rows to a saved model, with their new users and items, in a fraction of the time of
training afresh. Rows that the model already holds are skipped. The file is replaced in one step.
"""

import logging
import time

from enmf.cli import editing, inputs
from enmf.cli.options import Flags

logger = logging.getLogger("enmf")


def define(flags: Flags) -> None:
    editing.define(flags)
    flags.add_paths("data", "The new rows. Required, unless --side is given.")
    inputs.define_side(flags)
    flags.add_text("keep", "Drop the rows that are older than this, as in 90d or 12w.")
    flags.add_count("epochs", "By default a small share of the model's own number.", least=0)
    inputs.define_reader(flags)


def main(flags: Flags) -> None:
    if not flags.side:
        flags.require("data")
    with editing.edited(flags) as model:
        rows = flags.data and inputs.read_log(flags, flags.data, model.data.reading)
        start = time.monotonic()
        model.update(rows, keep=flags.keep, epochs=flags.epochs, **inputs.read_side(flags))
        logger.info("Updated in %.1f s", time.monotonic() - start)
