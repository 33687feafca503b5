"""Refuses work that cannot fit in memory, before it starts."""

import psutil

from enmf.errors import InputError


def require_memory(size: float, purpose: str) -> None:
    """Raise unless the machine has `size` bytes."""
    limit = psutil.virtual_memory().total
    if size > limit:
        needed, present = (f"{count / 1e9:,.1f} GB" for count in (size, limit))
        raise InputError(f"{purpose} needs about {needed}, and this machine has {present}")
