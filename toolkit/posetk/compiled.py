"""Imports the build of a Pythran kernel that this processor supports."""

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from threading import Lock
from typing import Any

import numpy as np

__all__ = ["kernel"]

_import_lock = Lock()


@cache
def kernel(source: str) -> Any:
    """Return the compiled module of the kernel whose source is the module named `source`.

    That is `SOURCE_avx2` if it was built and the processor supports it, or else `SOURCE_baseline`.
    POSETK_KERNELS=baseline forces the latter. Kernels do not check bounds; their callers must.
    """
    use_avx2 = os.environ.get("POSETK_KERNELS") != "baseline" and _supports_avx2()
    # find_spec fails on a module that another thread has partly imported.
    with _import_lock:
        variant = "avx2" if use_avx2 and find_spec(f"{source}_avx2") else "baseline"
        return import_module(f"{source}_{variant}")


def _supports_avx2() -> bool:
    simd: Any = np.show_config("dicts").get("SIMD Extensions", {})
    features = {*simd.get("baseline", ()), *simd.get("found", ())}
    # NumPy 2.4 replaced the separate features with the x86-64 level that includes both.
    return "X86_V3" in features or {"AVX2", "FMA3"} <= features
