"""The decorators for loops that cannot be vectorised. Importing this imports numba.

Users wait for the first compilation. Each NumPy function, array expression or slice assignment in a
compiled function adds up to half a second to it, so callers allocate and initialize the arrays.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numba.extending import register_jitable

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


class _BestEffortCache(FunctionCache):
    """Treats a corrupt or unwritable cache as a cache miss. Unpickling can raise any exception."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # The base method first imports all of numba's implementations and scipy.linalg, which
            # takes a tenth of a second. Cached code needs only the runtime, unless it hashes text.
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]
        except Exception:
            with suppress(OSError):
                self.flush()  # type: ignore[no-untyped-call]
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]


def jit_compile[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on its first call, and cache the machine code on disk.

    The cache detects edits to the function's own file only, so a compiled function must not call
    a compiled function from another file.
    """
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no directory is writable, so every process compiles
        # This is what `enable_caching` does, but that takes no cache class.
        dispatcher._cache = _BestEffortCache(function)  # type: ignore[no-untyped-call]
    return cast(Function, dispatcher)


def jit_helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Let compiled functions in the same file call `function`, which must allocate no array."""
    return register_jitable(_nrt=False, **_OPTIONS)(function)
