"""Which objects an object needs."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgpack

from .hashing import DIGEST_SIZE, digest_of
from .session import Fetch

_AT_ONCE = 2000


def references(id: bytes, data: bytes) -> list[bytes]:
    """In a node or an entry, every 16-byte `bin` is an id. MLIR text is never a msgpack array."""
    payload = data if digest_of(data) == id else data[DIGEST_SIZE:]
    if not payload or not (0x90 <= payload[0] <= 0x9F or payload[0] in (0xDC, 0xDD)):
        return []
    try:
        node = msgpack.unpackb(payload)
    except (ValueError, TypeError):
        return []
    if node[:1] == ["body"]:  # its code is long, and names only the children and leaves that it lists
        node = node[1:2] + node[-3:-1]
    found, waiting = [], [node]
    while waiting:
        for item in waiting.pop():
            if type(item) is list:
                waiting.append(item)
            elif type(item) is bytes and len(item) == DIGEST_SIZE:
                found.append(item)
    return found


def reachable(
    roots: Iterable[bytes], fetch: Fetch, seen: set[bytes] | None = None
) -> Iterator[tuple[bytes, bytes | None]]:
    """Each object once, with None for one that is missing. Those in `seen` are skipped, and it grows."""
    seen = set() if seen is None else seen
    waiting = _unseen(roots, seen)
    while waiting:
        batch, waiting = waiting[:_AT_ONCE], waiting[_AT_ONCE:]
        found = fetch(batch)
        for id in batch:
            yield id, found.get(id)
            if id in found:
                waiting += _unseen(references(id, found[id]), seen)


def _unseen(ids: Iterable[Any], seen: set[bytes]) -> list[bytes]:
    new = [id for id in dict.fromkeys(ids) if id not in seen]
    seen.update(new)
    return new
