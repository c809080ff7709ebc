"""Two machine instructions that numba has no words for. Only compiled loops can call them."""

from typing import Any

import numba
from llvmlite import ir

WORD, BYTES, PAIR = ir.IntType(32), ir.IntType(8).as_pointer(), ir.VectorType(ir.DoubleType(), 2)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, pointer: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), pointer)


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to read `array[index]` from memory. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [BYTES, WORD, WORD, WORD])
        call = builder.module.declare_intrinsic("llvm.prefetch", [BYTES], kind)
        # For reading, kept in every cache, and data rather than code.
        builder.call(call, [_address(context, builder, signature, arguments, BYTES), *map(WORD, (0, 3, 1))])

    return numba.void(array, numba.uint64), emit


def _add_pair(_: Any, array: Any, index: Any, pair: Any) -> Any:
    """`array[index] += pair` for complex128, as one addition and not two."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, added = _address(context, builder, signature, arguments, PAIR.as_pointer()), PAIR(None)
        for part in range(2):
            added = builder.insert_element(added, builder.extract_value(arguments[2], part), WORD(part))
        builder.store(builder.fadd(builder.load(address, align=8), added), address, align=8)

    return numba.void(array, numba.uint64, numba.complex128), emit


prefetch, add_pair = numba.extending.intrinsic(_prefetch), numba.extending.intrinsic(_add_pair)
