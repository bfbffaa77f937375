"""Declaring compiled functions, and compiling them with numba or loading them from the cache."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding

from kernelkit.runtime.jit.cache import sources_of

F = TypeVar("F", bound=Callable[..., Any])

#: Only contraction to fused multiply-adds: reordering would break the range reduction in `exp`,
#: and the other fast-math flags hide NaN and infinity. Compiled code allocates nothing, so it
#: runs without numba's reference counting.
OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy", "_nrt": False}

#: For the literal 0, numba would compile a callee once more.
ZERO: Any = np.intp(0)

_compiled: dict[str, Any] = {}  # by key; their machine code lives as long as they do


def _internals() -> Any:
    """Imported on use, so that a change in numba can't break `import kernelkit`."""
    from kernelkit.runtime.jit import numba_internals

    return numba_internals


_NOT_CALLED_FROM_PYTHON = {
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "pipeline_class": lambda *arguments: _internals().SubroutineCompiler(*arguments),
}


def subroutine(function: F) -> F:
    """Mark a function that only compiled code calls."""
    return cast(F, numba.njit(**OPTIONS, **_NOT_CALLED_FROM_PYTHON)(function))


def inlined(function: F) -> F:
    """Mark a subroutine that must be inlined, so that constant arguments are folded."""
    return cast(F, numba.njit(**OPTIONS, **_NOT_CALLED_FROM_PYTHON, forceinline=True)(function))


def instruction(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Declare a numba intrinsic. `definition` maps types to a signature and an emitter."""
    return cast(Callable[..., Any], numba.extending.intrinsic(definition))


@instruction
def reinterpret(typing: Any, value: Any, kind: Any) -> Any:
    """The bits of a number, read as the NumPy scalar type `kind`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(kind.dtype))

    return kind.dtype(value, kind), emit


@cache
def processor() -> str:
    """The features that numba compiles for, in LLVM's spelling ("+avx2,-avx512f,...")."""
    if numba.config.CPU_FEATURES is not None:
        return str(numba.config.CPU_FEATURES)
    return str(binding.get_host_cpu_features().flatten())


@cache
def compile_function(function: Any, signature: Any) -> Callable[..., Any]:
    """Compile one of our functions or subroutines for one signature, to run without the GIL."""
    function = getattr(function, "py_func", function)
    return cast(Callable[..., Any], _compile(_internals().python_function, function, signature, ""))


@cache
def compile_callback(function: Any, signature: Any, **constants: Any) -> int:
    """Compile one of our functions as a C function, and return its address.

    `constants` take the place of its module's globals of those names.
    """
    variant = FunctionType(function.__code__, function.__globals__ | constants)
    return int(_compile(_internals().c_function, variant, signature, repr(constants)).address)


def compile_source(source: str, name: str, module: ModuleType, signature: Any) -> Any:
    """Compile the function `name` in generated `source`, which sees the globals of `module`.

    The result is a C callback: other compiled code calls it through its `address`.
    """
    namespace = dict(vars(module))
    exec(source, namespace)
    return _compile(_internals().c_function, namespace[name], signature, source)


def _compile(build: Callable[..., Any], function: Any, signature: Any, details: str) -> Any:
    """Compile or load a function once. `details` is what defines it besides its module's source."""
    with _internals().COMPILER_LOCK:
        identity = [build.__name__, function.__module__, function.__qualname__, signature, details]
        identity += [*sources_of(function.__module__), *sources_of(build.__module__)]
        identity += [OPTIONS, processor(), *_internals().environment()]
        if numba.config.DISABLE_JIT:
            raise RuntimeError(
                "this needs kernelkit's compiled code, which has no pure Python form; unset the "
                "environment variable NUMBA_DISABLE_JIT, and start Python again"
            )
        key = f"{function.__name__}_{hashlib.sha256(repr(identity).encode()).hexdigest()[:24]}"
        if key not in _compiled:
            named = FunctionType(function.__code__, function.__globals__)
            named.__qualname__ = key  # its symbol in the machine code, which must be unique
            _compiled[key] = build(named, signature, OPTIONS, key)
        return _compiled[key]


def _before_fork() -> None:
    """Wait for other threads to leave the compiler, whose locks a child could never take."""
    _internals().COMPILER_LOCK.acquire()
    _internals().LLVM_LOCK.__enter__()


def _after_fork() -> None:
    _internals().LLVM_LOCK.__exit__()
    _internals().COMPILER_LOCK.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
