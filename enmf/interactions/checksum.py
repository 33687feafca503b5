"""A digest of a log's contents that is the same in every process."""

import dataclasses
import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from enmf.interactions.vocabulary import Vocabulary


def checksum(value: Any) -> str:
    digest = hashlib.sha256()
    for part in _parts(value):
        digest.update(f"{len(part)}:".encode())
        digest.update(part)
    return digest.hexdigest()


def _parts(value: Any) -> Iterator[bytes | memoryview]:
    if isinstance(value, Vocabulary):
        value = list(map(str, value))  # 42 and "42" are the same ID.
    elif sparse.issparse(value):
        places = np.concatenate([value.shape, value.indptr, value.indices], dtype=np.int64)
        value = {"places": places, "values": value.data}
    elif dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.compare]
        value = {name: getattr(value, name) for name in names}

    if isinstance(value, Mapping):
        for name in sorted(value):
            yield name.encode()
            yield from _parts(value[name])
    elif isinstance(value, np.ndarray):
        yield np.ascontiguousarray(value).view(np.uint8).data
    else:
        yield ascii(value).encode()
