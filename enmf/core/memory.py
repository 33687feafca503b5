"""Refuses work that cannot fit in memory, before it starts."""

import psutil

from enmf.errors import InputError


def require_memory(size: float, purpose: str) -> None:
    """Raise unless the machine has `size` bytes."""
    limit = psutil.virtual_memory().total
    if size > limit:
        raise InputError(
            f"{purpose} needs about {size / 1e9:,.1f} GB, and this machine has {limit / 1e9:,.1f} GB"
        )
