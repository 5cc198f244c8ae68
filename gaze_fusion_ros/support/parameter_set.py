"""A stage's fitted constants, in a form that both Python and compiled code read quickly."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cache, cached_property
from typing import TYPE_CHECKING, Annotated, TypeAlias, cast

import numpy as np
from pydantic import Field

if TYPE_CHECKING:
    from typing_extensions import Self

# The limits are far from any useful value. They keep squares and quotients finite.
Amount: TypeAlias = Annotated[float, Field(ge=0, le=1000)]
Positive: TypeAlias = Annotated[float, Field(ge=1e-4, le=1000)]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class ParameterSet:
    """Each field of a subclass is a number, or a tuple of numbers or of such tuples."""

    @cached_property
    def record(self) -> Self:
        """The same fields as a NumPy record, to pass to compiled functions.

        numba takes a record by its address, whereas it would check and copy each field of a
        NamedTuple at every call.
        """
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        dtype = _dtype(tuple((name, np.shape(value)) for name, value in values.items()))
        return cast("Self", np.array([tuple(values.values())], dtype)[0])


class _Record(np.void):  # type: ignore[misc]  # As `np.record` is made.
    @cached_property
    def data(self) -> memoryview:
        """The plain bytes, for numba. NumPy's own would describe every field anew at each call."""
        return memoryview(self.tobytes())


@cache
def _dtype(shapes: tuple[tuple[str, tuple[int, ...]], ...]) -> np.dtype[np.void]:
    """Return one object for each layout: numba is slow to recognise a dtype that is only equal."""
    layout = np.dtype([(name, float, shape) for name, shape in shapes], align=True)
    return np.dtype((_Record, layout))
