"""All that we use of numba's private interfaces. It is imported on first use.

They let us keep machine code in files of our own, load it without importing numba's whole compiler,
and compile in half the time.
"""

import functools
import pickle
import re
import sys
from types import SimpleNamespace
from typing import Any

import llvmlite
import numba
import numpy as np
from llvmlite import binding
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.sigutils import normalize_signature
from numba.core.typing.templates import AttributeTemplate

from kernelkit.runtime.jit import cache

#: Held by any thread that compiles, and by any that is inside LLVM. They are taken in this order.
COMPILER_LOCK = global_compiler_lock
LLVM_LOCK = binding.ffi.lib._lock

#: The settings that leave machine code as it is, and often differ between processes.
_HARMLESS_SETTINGS = re.compile("CACHE|THREAD|CUDA|GDB")


def environment() -> list[Any]:
    """All that the machine code of a function depends on, apart from our own sources."""
    numba.config.reload_config()  # as the compiler will
    settings = [
        (name, value)
        for name, value in sorted(vars(numba.config).items())
        if name.isupper() and isinstance(value, int | str) and not _HARMLESS_SETTINGS.search(name)
    ]
    versions = [sys.version, np.__version__, numba.__version__, llvmlite.__version__]
    return [*settings, *versions, binding.get_process_triple(), binding.get_host_cpu_name()]


def python_function(function: Any, signature: Any, options: dict[str, Any], key: str) -> Any:
    """Compile or load a function that Python calls."""
    dispatcher = numba.njit(**options, nogil=True, no_cfunc_wrapper=True)(function)
    dispatcher._cache = _CacheFile(key)
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def c_function(function: Any, signature: Any, options: dict[str, Any], key: str) -> Any:
    """Compile or load a function that is called through its `address`."""
    callback = CFunc(function, normalize_signature(signature), {}, dict(options))
    callback._cache = _CacheFile(key)
    callback.compile()
    return callback


@functools.cache
def declare_attributes(numba_type: Any) -> None:
    """Have numba ask the method `field_type` for the type of each attribute of `numba_type`."""

    class Attributes(AttributeTemplate):  # type: ignore[misc]
        key = numba_type

        def generic_resolve(self, owner: Any, name: str) -> Any:
            return owner.field_type(name)

    numba.extending.infer_getattr(Attributes)


class _CacheFile:
    """Stands in for numba's cache, which has no checksum and overlooks callees and settings."""

    def __init__(self, key: str) -> None:
        self.key = key

    def load_overload(self, signature: Any, context: Any) -> Any:
        content = cache.read(self.key)
        return None if content is None else CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: Any, result: Any) -> None:
        assert not result.library.has_dynamic_globals  # addresses that only this process has
        cache.write(self.key, pickle.dumps(result._reduce()))


class _UnfinishedLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into its callers.

    numba would optimise it and make machine code of it, once for itself and again in each caller up
    the chain. That doubles the time that compiling takes.
    """

    codegen = SimpleNamespace(set_env=lambda name, environment: None)  # it has no address

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class SubroutineCompiler(Compiler):  # type: ignore[misc]
    """numba's pipeline, for a function that only compiled code calls."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _UnfinishedLibrary(self.state.targetctx.codegen(), function.__name__)
        return super().compile_extra(function)
