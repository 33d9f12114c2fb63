"""A step's text as it is stored: masked, bounded, and reduced to digests."""

from __future__ import annotations

import json
import os
from _blake2 import blake2b  # hashlib's own, without the 2 ms that a hook would spend loading OpenSSL
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from tablua.errors import InputError
from tablua.record.secrets import mask

LIMIT = 4000
_REACH = 32_000  # masked at each end of a huge text: far more than is kept, and than the longest key
_MARK = 130  # room for the line that stands for what was cut


def as_text(value: object) -> str:
    """A call's arguments or output as text. Mappings and lists become JSON, with sorted keys."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    try:
        return _JSON.encode(value)
    except (TypeError, ValueError):  # keys that do not sort, or a value that contains itself
        return str(value)
    except RecursionError:
        raise InputError(
            f"a {type(value).__name__} is nested too deeply to record; keep to 500 levels, or give it as text"
        ) from None


def _jsonable(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if type(value).__repr__ is object.__repr__:
        # That would show only an address, and addresses are reused. A digest shows none of its fields.
        return f"<{type(value).__name__} {digest(repr(object.__getstate__(value) or id(value))):012x}>"
    shown = repr(value)
    if hasattr(value, "__array__") and (
        "..." in shown or "…" in shown
    ):  # arrays and frames show only their ends
        return f"{shown} {blake2b(value.__array__().tobytes(), digest_size=6).hexdigest()}"
    return shown


_JSON = json.JSONEncoder(sort_keys=True, ensure_ascii=False, default=_jsonable)


def stored(text: str, limit: int = LIMIT) -> str:
    """`text` masked, and if too long, its head and tail around the length and digest of the whole."""
    if not text.isascii():
        text = text.encode(errors="backslashreplace").decode()  # SQLite takes no lone surrogates
    if len(text) > 2 * _REACH:
        head, tail = mask(text[:_REACH]), mask(text[-_REACH:])
    else:
        head = tail = text = mask(text)
        if len(text) <= limit:
            return text
    from hashlib import sha256

    keep = (limit - _MARK) // 2
    whole = f"{len(text)} characters in all, sha256 {sha256(text.encode()).hexdigest()}"
    return f"{head[:keep]}\n[cut: {whole}]\n{tail[-keep:]}"


def digest(text: str) -> int:
    """48 bits: six bytes in SQLite, and exact in any JSON reader."""
    return int.from_bytes(blake2b(text.encode(errors="backslashreplace"), digest_size=6).digest())


@lru_cache(maxsize=8)  # a call is checked, and then recorded
def call_key(move: str, cmd: str) -> int:
    """A call's identity. JSON arguments are the same call in any key order or spacing."""
    if cmd.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            cmd = as_text(json.loads(cmd))
    return digest(f"{move}\0{stored(cmd)}")
