"""enmf forget --load=model.keras [--users=ana,bob] [--items=mug]

Removes the IDs, histories and vectors of users or items from a saved model. The file is replaced
in one step. Exports that were made earlier still hold them.
"""

from enmf.cli import editing, inputs
from enmf.cli.options import Flags


def define(flags: Flags) -> None:
    editing.define(flags)
    inputs.define_ids(flags, "users", "Whom to forget.")
    inputs.define_ids(flags, "items", "The items to forget.")
    inputs.define_encoding(flags)


def main(flags: Flags) -> None:
    flags.require("users", "users_file", "items", "items_file")
    with editing.edited(flags) as model:
        model.forget(
            inputs.read_ids(flags, "users", "user"), inputs.read_ids(flags, "items", "item")
        )
