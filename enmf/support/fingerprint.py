"""A short name for everything that a run depends on."""

import hashlib
import json
from typing import Any


def fingerprint(*facts: Any) -> str:
    """16 hexadecimal digits, which change with any of the facts: plain values and arrays."""
    text = json.dumps(facts, sort_keys=True, default=_as_text)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _as_text(fact: Any) -> str:
    content = fact.tobytes() if hasattr(fact, "tobytes") else fact
    return hashlib.sha256(content).hexdigest() if isinstance(content, bytes) else str(fact)
