"""Compiling with numba, and keeping the machine code in the user's cache folder."""

import hashlib
import os
import pickle
import tempfile
import types
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from llvmlite import binding
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.sigutils import normalize_signature

F = TypeVar("F", bound=Callable[..., Any])

#: Only contraction to fused multiply-adds: reordering would break the range reduction in `exp`,
#: and the other fast-math flags hide NaN and infinity. Compiled code allocates nothing, so it
#: runs without numba's reference counting.
OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy", "_nrt": False}

#: For the literal 0, numba would compile a callee once more.
ZERO: Any = np.intp(0)

_callbacks: list[Any] = []  # their machine code lives as long as they do


class _Unfinished(JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into its callers.

    numba would optimise it and make machine code of it, once for itself and again in each caller up
    the chain. That doubles the time that compiling takes.
    """

    codegen = types.SimpleNamespace(set_env=lambda name, environment: None)  # it has no address

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _SubroutineCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), function.__name__)
        return super().compile_extra(function)


_NOT_CALLED_FROM_PYTHON = {
    "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "pipeline_class": _SubroutineCompiler,
}  # fmt: skip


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
    text = f"# {function.__module__}.{function.__name__}{signature}\n"

    def jit(copy: Any, cache: bool) -> Any:
        return numba.njit(signature, **OPTIONS, nogil=True, no_cfunc_wrapper=True, cache=cache)(
            copy
        )

    sources = Path(function.__code__.co_filename).parent
    return cast(Callable[..., Any], _through_cache(jit, function, text, sources))


@cache
def compile_callback(function: Any, signature: str, **constants: Any) -> int:
    """Compile one of our functions as a C function, and return its address.

    `constants` take the place of its module's globals of those names.
    """
    text = f"# {function.__module__}.{function.__name__} as {signature} with {constants}\n"
    sources = Path(function.__code__.co_filename).parent
    function = types.FunctionType(function.__code__, function.__globals__ | constants)
    _callbacks.append(_through_cache(partial(_callback, signature), function, text, sources))
    return int(_callbacks[-1].address)


def _callback(signature: Any, function: Any, cache: bool) -> Any:
    callback = CFunc(function, normalize_signature(signature), {}, dict(OPTIONS))
    if cache:
        callback.enable_caching()
        # numba would first import its whole compiler, which takes longer than most fits do.
        callback._cache.load_overload = callback._cache._load_overload
    callback.compile()
    return callback


def compile_source(source: str, name: str, module: types.ModuleType, signature: Any) -> Any:
    """Compile the function `name` in generated `source`, which sees the globals of `module`.

    The result is a C callback: other compiled code calls it through its `address`.
    """
    namespace = dict(vars(module))
    exec(source, namespace)
    text = f"{source}# {signature}\n"
    jit = partial(_callback, signature)
    return _through_cache(jit, namespace[name], text, Path(str(module.__file__)).parent)


def _through_cache(jit: Callable[..., Any], function: Any, text: str, sources: Path) -> Any:
    """Compile a copy of `function` that seems to come from a file named by its content.

    numba caches only functions that have a file, does not notice changes to their callees, and
    keeps all signatures of a function in one index with no lock. One file for each function,
    signature, processor and state of the `sources` avoids all three.
    """
    identity = text + _fingerprint(sources) + processor() + str(numba.config.CPU_NAME)
    stem = f"{function.__name__}_{hashlib.sha256(identity.encode()).hexdigest()[:24]}"
    folder = os.environ.get("KERNELKIT_CACHE_DIR") or platformdirs.user_cache_dir("kernelkit")
    path = Path(folder).absolute() / f"{stem}.py"
    copy = types.FunctionType(
        function.__code__.replace(co_filename=str(path), co_firstlineno=1), function.__globals__
    )
    copy.__qualname__ = stem  # the symbol in the machine code, which must be unique in a process
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            if not path.exists():
                (draft := Path(scratch, path.name)).write_text(text)
                draft.replace(path)
        return jit(copy, cache=True)
    except OSError:
        pass  # the folder can't be written
    except (EOFError, pickle.UnpicklingError):  # a crash cut a file short
        for file in path.parent.glob(f"__pycache__/{stem}.*"):
            file.unlink(missing_ok=True)
    return jit(copy, cache=False)


@cache
def _fingerprint(folder: Path) -> str:
    """Covers a folder, and the folders that hold the subroutines that all others share."""
    runtime = Path(__file__).parent
    package = runtime.parents[1]
    folders = (folder, runtime, package / "gram", package / "solvers" / "qp", package / "tuning")
    files = [file for each in folders for file in sorted(each.glob("*.py"))]
    content = b"".join(file.read_bytes() for file in files)
    return hashlib.sha256(content).hexdigest() + str(numba.__version__)
