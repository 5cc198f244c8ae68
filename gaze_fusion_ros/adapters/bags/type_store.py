"""A store of message types that is ready sooner.

rosbags generates thirteen functions for each type that it meets, nested ones included, and that
takes 0.10 s of CPU time for the types of a replay. Most runs call only the three for little-endian
CDR, which take 0.04 s.
"""

from __future__ import annotations

from functools import cache, cached_property, partial
from typing import Any

from rosbags.serde import cdr
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.base import normalize_fieldname
from rosbags.typesys.store import Typestore


def lazy_store(base: Stores) -> Typestore:
    """Return a store that generates each of rosbags' usual functions at its first use."""
    store = get_typestore(base)
    store.get_msgdef = cache(partial(_LazyDefinition, store))  # type: ignore[method-assign, assignment]
    return store


class _LazyDefinition:
    """Stands in for rosbags' `Msgdef`, and leaves the unusual functions to that."""

    def __init__(self, store: Typestore, name: str) -> None:
        self._store, self.name, self.cls = store, name, store.types[name]
        self.fields = [(normalize_fieldname(key), kind) for key, kind in store.fielddefs[name][1]]
        # This visits every nested type, so one that is missing shows now.
        self.getsize_cdr, self.size_cdr = cdr.generate_getsize_cdr(self.fields, store)

    @cached_property
    def serialize_cdr_le(self) -> Any:
        return cdr.generate_serialize_cdr(self.fields, self._store, "le")

    @cached_property
    def deserialize_cdr_le(self) -> Any:
        return cdr.generate_deserialize_cdr(self.fields, self._store, "le")

    def __getattr__(self, name: str) -> Any:
        return getattr(Typestore.get_msgdef(self._store, self.name), name)
