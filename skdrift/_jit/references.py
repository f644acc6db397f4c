"""Named tuples of arrays, passed to compiled code by reference.

numba passes a tuple by value, some eight words for each array, and converts every array at every
call from Python. With sixty arrays that costs more than a narrow row, and doubles the time to
compile. So the arrays' addresses and shapes are written once to a table, and compiled code gets a
pointer into it. It reads a field by name, as usual, but cannot unpack or index the tuple.
"""

import hashlib
from typing import Any

import numba
import numpy as np
from numba import extending, types
from numba.core.typing.templates import AttributeTemplate

from skdrift._jit.arrays import leaves
from skdrift._jit.digest import shapes_all_code

shapes_all_code()


class Reference(types.Type):
    """The numba type of a named tuple that lies in a table."""

    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        self.fields = fields
        super().__init__(f"{name}_{hashlib.sha256(repr(fields).encode()).hexdigest()[:12]}")


def reference_to(arrays: Any) -> Reference:
    """Return the numba type of a named tuple, of arrays and of other such tuples, or of ()."""
    fields = {
        name: reference_to(part)
        if isinstance(part, tuple)
        else types.Array(numba.from_dtype(part.dtype), part.ndim, "C")
        for name, part in zip(getattr(arrays, "_fields", ()), arrays, strict=True)
    }
    return Reference(type(arrays).__name__, fields)


def table_of(value: Any) -> np.ndarray:
    """Return the address and the shape of each array. They must be C-contiguous, and kept alive."""
    words = [word for array in leaves(value) for word in (array.ctypes.data, *array.shape)]
    return np.array(words, np.uintp)


def address_type(reference: Reference) -> type:
    """Return a kind of integer, for a table's address, that numba takes for this reference."""
    kind = type("Address", (int,), {})
    extending.typeof_impl.register(kind)(lambda value, context: reference)
    return kind


def _n_words(numba_type: Any) -> int:
    if isinstance(numba_type, types.Array):
        return 1 + numba_type.ndim
    return sum(map(_n_words, numba_type.fields.values()))


def _read(context: Any, builder: Any, numba_type: Any, table: Any, start: int) -> Any:
    """Generate the code that gives the value at a place in the table."""
    word = context.get_value_type(types.intp)
    if isinstance(numba_type, Reference):
        return builder.gep(table, [word(start)])
    words = [
        builder.load(builder.gep(table, [word(start + k)])) for k in range(_n_words(numba_type))
    ]
    for load in words:  # The table never changes, so that these may be moved out of loops.
        load.set_metadata("invariant.load", builder.module.add_metadata([]))
    address, *shape = words
    strides = [word(context.get_abi_sizeof(context.get_data_type(numba_type.dtype)))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(length, strides[0]))
    array = context.make_array(numba_type)(context, builder)
    data = builder.inttoptr(address, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
    )
    return array._getvalue()


@extending.register_model(Reference)
class _ReferenceModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, manager[types.intp].get_value_type().as_pointer())


@extending.infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> Any:
        return reference.fields.get(name)


@extending.lower_getattr_generic(Reference)
def _get_field(context: Any, builder: Any, reference: Reference, table: Any, name: str) -> Any:
    earlier = list(reference.fields.values())[: list(reference.fields).index(name)]
    return _read(context, builder, reference.fields[name], table, sum(map(_n_words, earlier)))


@extending.unbox(Reference)
def _from_address(reference: Reference, address: Any, unboxing: Any) -> Any:
    pointer = unboxing.pyapi.long_as_voidptr(address)
    table_type = unboxing.context.get_value_type(reference)
    return extending.NativeValue(unboxing.builder.bitcast(pointer, table_type))
