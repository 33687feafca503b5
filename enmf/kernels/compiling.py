"""The decorators that compile a kernel, and keep it on disk for the next process."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching

from enmf.support.fingerprint import fingerprint

# Sums may be reordered and fused, but infinities and NaNs keep their meaning.
FAST_MATH = ("contract", "reassoc", "nsz", "arcp")
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": set(FAST_MATH)}

helper = numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
"""Decorates a function that only kernels call."""


def kernel(function: Callable[..., Any]) -> Any:
    """Decorates a function that Python calls."""
    compiled = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # No folder is writable, so each process compiles.
        compiled._cache = _Cache(function)
    return compiled


class _Cache(caching.FunctionCache):
    """Numba's own cache watches a kernel's file, but not those of the helpers that it inlines."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp(), _all_sources()
        self._cache_file = caching.IndexDataCacheFile(
            self.cache_path, self._impl.filename_base, stamp
        )

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # A full disk must not stop the kernel from running.
            super().save_overload(signature, compiled)


@functools.cache
def _all_sources() -> str:
    return fingerprint([path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))])
