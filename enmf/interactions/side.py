"""Side information: attributes of users and items, and named links.

It is kept by raw ID and aligned on demand, so it outlives any split, filter or recoding.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from enmf.errors import InputError, Option
from enmf.interactions.attributes import Attributes, under
from enmf.interactions.links import Link
from enmf.interactions.reading.frames import as_frame, is_frame
from enmf.interactions.vocabulary import Vocabulary
from enmf.support.arrays import Array

logger = logging.getLogger("enmf")

_TABLES = {"user": "user_attributes", "item": "item_attributes"}


@dataclass(frozen=True, eq=False)
class Side:
    user_attributes: Attributes | None = None
    item_attributes: Attributes | None = None
    links: Mapping[str, Link] = field(default_factory=dict)

    @classmethod
    def from_frames(
        cls,
        ids: Mapping[str, Vocabulary],
        attributes: Mapping[str, pd.DataFrame | None],
        links: Mapping[str, pd.DataFrame],
        earlier: Side | None = None,
    ) -> Side:
        """`ids` and `attributes` are keyed by "user" and "item".

        Tables that come after `earlier` ones are read as those were, and may be all of new IDs.
        """
        if not isinstance(links, Mapping) or set(links) & set(_TABLES.values()):
            raise InputError("links must map each link's own name, such as 'trust', to a DataFrame")
        tables, edges = {}, {}
        for role, name in _TABLES.items():
            if attributes[role] is not None:
                with _reading(name, attributes[role]) as frame:
                    like = getattr(earlier, name, None)
                    tables[name] = Attributes.from_frame(frame, role, ids[role], like)
                    if like is None:
                        _check_overlap(name, tables[name].ids, ids[role], role)
        for name in links:
            with _reading(name, links[name]) as frame:
                link = edges[name] = Link.from_frame(frame, name)
                _check_overlap(name, link.sources, ids[link.source], link.source)
                if link.target != "category":
                    _check_overlap(name, link.targets, ids[link.target], link.target)
        return cls(**tables, links=edges)

    @property
    def names(self) -> frozenset[str]:
        """What is there, such as {"user_attributes", "trust"}."""
        return frozenset([*(name for name in _TABLES.values() if getattr(self, name)), *self.links])

    def get(self, name: str) -> Any:
        """The `Attributes` or the `Link` of that name."""
        if name not in self.names:
            raise InputError(
                f"this log has no {name!r}; add it with ", Option("side", words="with_side()")
            )
        return self.links.get(name) or getattr(self, name)

    def updated(self, other: Side) -> Side:
        """Everything in either; under the same name, what `other` has."""
        return Side(
            other.user_attributes or self.user_attributes,
            other.item_attributes or self.item_attributes,
            {**self.links, **other.links},
        )

    def joined(self, later: Side) -> Side:
        """`updated`, but a table of attributes keeps the rows that the later one lacks."""
        pairs = [(getattr(self, name), getattr(later, name)) for name in _TABLES.values()]
        users, items = (old.updated(new) if old and new else old or new for old, new in pairs)
        return Side(users, items, {**self.links, **later.links})

    def to_arrays(self) -> dict[str, Array]:
        """The attributes alone."""
        tables = {name: one for name in _TABLES.values() if (one := getattr(self, name))}
        return {f"{n}.{k}": v for n, table in tables.items() for k, v in table.to_arrays().items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Side:
        parts = (under(f"{name}.", arrays) for name in _TABLES.values())
        users, items = (Attributes.from_arrays(part) if part else None for part in parts)
        return cls(users, items)


@contextmanager
def _reading(name: str, frame: Any) -> Iterator[pd.DataFrame]:
    if not is_frame(frame):
        raise InputError(f"{name} must be a DataFrame, not {type(frame).__name__}")
    try:
        if not len(frame := as_frame(frame)):
            raise InputError("the table has no rows")
        yield frame
    except InputError as error:
        raise InputError(f"{name}: ", error) from None


def _check_overlap(name: str, given: Vocabulary, known: Vocabulary, role: str) -> None:
    shared = np.count_nonzero(known.codes_of(given) >= 0)
    if not shared:
        raise InputError(f"none of its {role} IDs, such as {next(iter(given))!r}, is in the log")
    if shared < len(given) or (name in _TABLES.values() and shared < len(known)):
        logger.info(
            "%s covers %d of the log's %d %ss, and %d that are not in the log",
            *(name, shared, len(known), role, len(given) - shared),
        )
