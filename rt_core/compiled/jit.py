"""How kernels are compiled and cached.

Kernels are built without Numba's runtime, so one that allocates does not compile.
"""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from nudgelab.rt_core.files import cache_home

Function = TypeVar("Function", bound=Callable[..., Any])

# Fused multiply-add is the only licence taken: full fastmath would delete the NaN checks.
OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": {"contract"}}


@cache
def build_hash(package: str) -> str:
    """Of every source that the package's kernels can call."""
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for name in sorted({"nudgelab.rt_core", package}):
        for source in sorted(Path(sys.modules[name].__path__[0]).rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


@cache
def _can_cache() -> bool:
    """Otherwise Numba would cache beside the sources, where the hash has no say."""
    with suppress(OSError):
        cache_home().mkdir(parents=True, exist_ok=True)
    if not (writable := os.access(cache_home(), os.W_OK)):
        print(
            f"{cache_home()} cannot be written, so every start compiles. Set XDG_CACHE_HOME.", file=sys.stderr
        )
    return writable


def _compile_cached(function: Function, *, nogil: bool) -> Function:
    """Numba checks only a kernel's own file, and would keep running an edited callee's old code."""
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_home() / build_hash(".".join(function.__module__.split(".")[:2])))
    try:
        compile_ = numba.njit(cache=_can_cache(), nogil=nogil, no_cfunc_wrapper=True, **OPTIONS)
        return cast("Function", compile_(function))
    finally:
        numba.config.CACHE_DIR = users_folder


def kernel(function: Function) -> Function:
    """A compiled function that Python and other kernels can call."""
    return _compile_cached(function, nogil=False)


def long_kernel(function: Function) -> Function:
    """A kernel that runs long enough to be worth releasing the GIL."""
    return _compile_cached(function, nogil=True)


def step(function: Function) -> Function:
    """A part of a kernel. It has no Python entry point, which halves its compile time."""
    return cast("Function", register_jitable(**OPTIONS)(function))


def inline(function: Function) -> Function:
    """A step small enough to be copied into each caller."""
    return cast("Function", register_jitable(forceinline=True, **OPTIONS)(function))
