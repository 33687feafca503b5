"""Meta-paths: the ways in which two users, or two items, are joined through something they share.

A path goes by the name of what is shared. For users, "ratings" is user-item-user, "friends" is
user-friend-user, and "city", a link of items, is user-item-city-item-user. For items, "ratings" is
item-user-item and "city" is item-city-item. A table of attributes counts as one link.
"""

from collections.abc import Collection
from typing import Any, Literal

import numpy as np
from scipy import sparse

from enmf.core.rating import RatingModel
from enmf.errors import InputError, Option
from enmf.interactions import Interactions, Side
from enmf.kernels import neighbours, threads
from enmf.support.arrays import Floats, Ints

Role = Literal["user", "item"]

_RATINGS, _AND = "ratings", "+"


class MetaPath:
    """A symmetric path. Row x of `half` counts the ways from x to each of the path's midpoints."""

    def __init__(self, half: sparse.sparray) -> None:
        self.half = sparse.csr_array(half, dtype=np.float32)
        self.back = self.half.T.tocsr()
        squares = threads.readonly((self.half * self.half).sum(axis=1))
        self._arrays = compressed(self.half), compressed(self.back), squares

    def similarities(self, rows: Ints) -> Floats:
        """PathSim, 2 C_xy / (C_xx + C_yy) for path counts C, of `rows` and all others."""
        count = self.half.shape[0]
        out, codes = np.empty((len(rows), count), np.float32), threads.readonly(rows, np.int32)
        bounds = threads.even_ranges(len(rows), 8 * count)
        threads.run(neighbours.path_sim, bounds, *self._arrays, codes, out)
        return out


def compressed(matrix: sparse.csr_array) -> neighbours.Compressed:
    indices = threads.readonly(matrix.indptr, np.int64), threads.readonly(matrix.indices, np.int32)
    return *indices, threads.readonly(matrix.data)


class MetaPathModel(RatingModel):
    """A model with the setting `user_paths`, `item_paths` or both, such as "ratings+city".

    By default they hold every link that the log has. Items' paths leave out the links of users,
    which would join nearly all items. Paths through ratings use the training ratings only.
    """

    requires = ("links",)

    def check_side(self, side: Side) -> None:
        known, defaults = [_RATINGS, *sorted(side.names)], self._default_paths(side)
        given = {
            setting: paths
            for setting in defaults
            if (paths := self.fixed_setting(setting)) is not None
        }
        if not side.names or (not given and set(defaults.values()) == {_RATINGS}):
            whose = "users or items" if "user_paths" in defaults else "items"
            raise InputError(
                f"{type(self).__name__} needs links or attributes of {whose}, such as categories: "
                "give them with ",
                Option("side", words="Interactions.with_side"),
            )
        for setting, paths in given.items():
            if not set(paths.split(_AND)) <= set(known):
                choices = f"{', '.join(known)} with {_AND!r}"
                raise InputError(f"{setting} must join some of {choices}, and is {paths!r}")

    def defaults(self) -> dict[str, Any]:
        defaults = self._default_paths(self.data.log.side)
        for setting, paths in defaults.items():
            learned = getattr(self, setting)
            if self.fixed_setting(setting) is None and learned not in (None, paths):
                raise InputError(
                    f"the model has learned the {setting} {learned}, and this log has {paths}: "
                    "pass the same links, or ",
                    Option("reset", True),
                    " to start afresh",
                )
        return super().defaults() | defaults

    def side_in_use(self, side: Side) -> Collection[str]:
        defaults = self._default_paths(side)
        return _AND.join(getattr(self, one) or defaults[one] for one in defaults).split(_AND)

    def path_names(self, role: Role) -> list[str]:
        return getattr(self, f"{role}_paths").split(_AND)

    def paths(self, role: Role, steps: list[sparse.csr_array] | None = None) -> list[MetaPath]:
        """The paths of users or of items.

        `steps` splits the training pairs into kinds; a path must then use one kind at both ends.
        """
        if steps is None:
            seen = self.data.seen if role == "user" else self.data.seen.T
            steps = [seen.matrix().astype(np.float32)]
        log = self.data.log
        return [MetaPath(_half(log, role, name, steps)) for name in self.path_names(role)]

    def _default_paths(self, side: Side) -> dict[str, str]:
        of_items = [name for name in side.names if "item" in _ends(side, name)]
        names = {"user_paths": side.names, "item_paths": of_items}
        wanted = [setting for setting in names if setting in self.declared]
        return {setting: _AND.join([_RATINGS, *sorted(names[setting])]) for setting in wanted}


def _ends(side: Side, name: str) -> tuple[str, str]:
    if name in side.links:
        return side.links[name].source, side.links[name].target
    return name.removesuffix("_attributes"), "category"


def _half(
    log: Interactions, role: Role, name: str, steps: list[sparse.csr_array]
) -> sparse.csr_array:
    if name == _RATINGS:
        return sparse.hstack(steps, "csr")
    source, target = _ends(log.side, name)
    if name in log.side.links:
        matrix = log.link_matrix(name)
    else:
        matrix = log.user_features() if source == "user" else log.item_features()
    if role in (source, target):
        return matrix if role == source else matrix.T
    return sparse.hstack([step @ matrix for step in steps], "csr")
