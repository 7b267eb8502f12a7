"""The one module that imports Numba: compiles kernels, and lowers `simd` to LLVM instructions."""

from __future__ import annotations

import contextlib
import functools
import inspect
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from llvmlite import ir
from numba.core import caching, cgutils, event, types
from numba.core.types.misc import VarArg
from numba.extending import lower_builtin, models, register_jitable, register_model, type_callable

from nearkin.runtime import feedback, simd

# `_nrt=False` leaves out Numba's allocator and its reference counts.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_registered: set[Callable[..., Any]] = set()


def build(function: Any, subroutines: Sequence[Callable[..., Any]]) -> Any:
    """Return the Numba dispatcher of a kernel, cached on disk wherever that is possible."""
    for routine in set(subroutines) - _registered:
        register_jitable(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(routine)
        _registered.add(routine)
    # Numba notices a change to the kernel's own file only. The name covers the other files.
    named = FunctionType(function.__code__, function.__globals__)
    named.__qualname__ = f"{function.__qualname__}_{_fingerprint():08x}"
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(named)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
        dispatcher._cache = _Cache(named)
    return dispatcher


def entry_point(dispatcher: Any, arguments: Sequence[Any]) -> Any:
    """The machine code for arguments of these types, without the dispatcher's check of them."""
    return dispatcher.compile(tuple(map(numba.typeof, arguments)))


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's own cache, which is only ever a short cut and loads no more than it must."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base class first imports Numba's whole library and SciPy's BLAS, at twice the time
        # and memory of all the rest. Machine code that does not allocate needs none of it.
        try:
            return self._load_overload(signature, context)
        except Exception:  # a crash can leave anything in the cache, and pickle raises anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(OSError):  # such as a full disk
            super().save_overload(signature, result)


@functools.cache
def _fingerprint() -> int:
    """A checksum of the packages whose subroutines, tuples and constants kernels use."""
    root = Path(__file__).parent.parent
    packages = ("runtime", "text", "weights", "join")
    files = sorted(file for package in packages for file in (root / package).glob("*.py"))
    return zlib.crc32(b"".join(map(Path.read_bytes, files)))


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains the wait, once, when a kernel is not in the cache."""

    said = False

    def on_start(self, event: Any) -> None:
        if not self.said and event.data["dispatcher"].py_func.__module__.startswith("nearkin."):
            self.said = True
            feedback.remark("Compiling for this machine. That takes a few seconds, and only once.")

    def on_end(self, event: Any) -> None:
        """Nothing is left to say."""


event.register("numba:compile", _Announcer())


# LLVM splits a vector of any length into the registers that the processor has.
_VECTOR = ir.VectorType(ir.FloatType(), simd.LANES)
_BYTES = ir.VectorType(ir.IntType(8), simd.LANES)
_SHORTS, _WORDS = (ir.VectorType(ir.IntType(bits), simd.LANES) for bits in (16, 32))
_I32, _I64 = ir.IntType(32), ir.IntType(64)


class _LanesType(types.Type):
    def __init__(self, item: str) -> None:
        super().__init__(f"nearkin.Lanes[{item}]")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR if numba_type == _LANES else _SHORTS)


_LANES, _SHORT_LANES = _LanesType("float32"), _LanesType("int16")


def _lowers(function: Any, result: Any, *parameters: Any) -> Callable[[Any], None]:
    """Give a function of `simd` its instructions. Arrays arrive as their first item's address."""

    def register(emit: Any) -> None:
        def typer(*_: Any) -> Any:
            return result

        typer.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
        type_callable(function)(lambda _: typer)

        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = [
                context.make_array(given)(context, builder, value).data
                if isinstance(given, types.Array)
                else context.cast(builder, value, given, wanted)
                for value, given, wanted in zip(arguments, signature.args, parameters, strict=True)
            ]
            value = emit(builder, *values)
            return context.get_dummy_value() if result is types.none else value

        lower_builtin(function, VarArg(types.Any))(lower)

    return register


def _address(builder: Any, array: Any, at: Any, item: Any) -> Any:
    return builder.bitcast(builder.gep(array, [at]), item.as_pointer())


def _repeat(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, simd.LANES)(ir.Undefined)
    first = builder.insert_element(empty, value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, simd.LANES)(None))


@_lowers(simd.load, _LANES, types.Array, types.int64)
def _load(builder: Any, array: Any, at: Any) -> Any:
    return builder.load(_address(builder, array, at, _VECTOR), align=4)


@_lowers(simd.load_integers, _LANES, types.Array, types.int64)
def _load_integers(builder: Any, array: Any, at: Any) -> Any:
    integers = ir.VectorType(ir.IntType(16), simd.LANES)
    return builder.sitofp(builder.load(_address(builder, array, at, integers), align=2), _VECTOR)


@_lowers(simd.load_shorts, _SHORT_LANES, types.Array, types.int64)
def _load_shorts(builder: Any, array: Any, at: Any) -> Any:
    return builder.load(_address(builder, array, at, _SHORTS), align=2)


@_lowers(simd.spread_short, _SHORT_LANES, types.int16)
def _spread_short(builder: Any, value: Any) -> Any:
    return _repeat(builder, value)


def _widened(builder: Any, shorts: Any, signed: Any) -> Any:
    """`signed` is a constant once the caller is inlined."""
    return builder.select(signed, builder.sext(shorts, _WORDS), builder.zext(shorts, _WORDS))


@_lowers(simd.add_high_product, _SHORT_LANES, *[_SHORT_LANES] * 3, types.boolean)
def _add_high_product(builder: Any, total: Any, a: Any, b: Any, signed: Any) -> Any:
    products = builder.mul(_widened(builder, a, signed), _widened(builder, b, signed))
    high = builder.lshr(products, _repeat(builder, _I32(16)))
    return builder.add(total, builder.trunc(high, _SHORTS))


@_lowers(simd.either, _SHORT_LANES, _SHORT_LANES, _SHORT_LANES)
def _either(builder: Any, a: Any, b: Any) -> Any:
    return builder.or_(a, b)


@_lowers(simd.as_floats, _LANES, _SHORT_LANES, _SHORT_LANES, types.boolean)
def _as_floats(builder: Any, total: Any, seen: Any, signed: Any) -> Any:
    more = builder.zext(builder.icmp_unsigned("!=", seen, _SHORTS(None)), _SHORTS)
    return builder.sitofp(_widened(builder, builder.add(total, more), signed), _VECTOR)


@_lowers(simd.store, types.none, types.Array, types.int64, _LANES)
def _store(builder: Any, array: Any, at: Any, lanes: Any) -> None:
    builder.store(lanes, _address(builder, array, at, _VECTOR), align=4)


@_lowers(simd.spread, _LANES, types.float32)
def _spread(builder: Any, value: Any) -> Any:
    return _repeat(builder, value)


@_lowers(simd.add_product, _LANES, _LANES, _LANES, _LANES)
def _add_product(builder: Any, total: Any, a: Any, b: Any) -> Any:
    return builder.fadd(total, builder.fmul(a, b, flags=["contract"]), flags=["contract"])


@_lowers(simd.plus, _LANES, _LANES, _LANES)
def _plus(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b)


@_lowers(simd.times, _LANES, _LANES, _LANES)
def _times(builder: Any, a: Any, b: Any) -> Any:
    return builder.fmul(a, b)


@_lowers(simd.smaller, _LANES, _LANES, _LANES)
def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_lowers(simd.larger, _LANES, _LANES, _LANES)
def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_lowers(simd.at_least, types.uint64, _LANES, _LANES)
def _at_least(builder: Any, a: Any, b: Any) -> Any:
    return builder.bitcast(builder.fcmp_ordered(">=", a, b), _I64)


@_lowers(simd.bytes_between, types.uint64, types.Array, types.int64, types.uint8, types.uint8)
def _bytes_between(builder: Any, data: Any, at: Any, first: Any, last: Any) -> Any:
    loaded = builder.load(_address(builder, data, at, _BYTES), align=1)
    shifted = builder.sub(loaded, _repeat(builder, first))
    span = _repeat(builder, builder.sub(last, first))
    return builder.bitcast(builder.icmp_unsigned("<=", shifted, span), _I64)


@_lowers(
    simd.copy_bytes, types.none, types.Array, types.int64, types.Array, types.int64, types.uint8
)
def _copy_bytes(builder: Any, source: Any, at: Any, target: Any, to: Any, set_bits: Any) -> None:
    loaded = builder.load(_address(builder, source, at, _BYTES), align=1)
    changed = builder.or_(loaded, _repeat(builder, set_bits))
    builder.store(changed, _address(builder, target, to, _BYTES), align=1)


@_lowers(simd.lowest_bit, types.int64, types.uint64)
def _lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, cgutils.false_bit)


@_lowers(simd.count_bits, types.int64, types.uint64)
def _count_bits(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@_lowers(simd.eight_bytes, types.uint64, types.Array, types.int64)
def _eight_bytes(builder: Any, array: Any, at: Any) -> Any:
    return builder.load(_address(builder, array, at, _I64), align=1)


@_lowers(simd.prefetch, types.none, types.Array, types.int64)
def _prefetch(builder: Any, array: Any, at: Any) -> None:
    address = _address(builder, array, at, ir.IntType(8))
    signature = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [address, _I32(0), _I32(3), _I32(1)])  # read, keep close, data
