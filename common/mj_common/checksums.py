"""Checksums that a JSON object carries within itself."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

KEY = "checksum"


def sealed(value: Mapping[str, Any], attached: Iterable[Any] = ()) -> dict[str, Any]:
    """With a checksum of itself, and of the bytes that are `attached` to it."""
    plain = json.loads(json.dumps(value))  # as it will be read back
    return {**plain, KEY: _checksum(plain, attached)}


def is_intact(value: Mapping[str, Any], sealed_since: int, attached: Iterable[Any] = ()) -> bool:
    """An object whose `version` is before `sealed_since` has no checksum to fail."""
    if KEY not in value:
        return value.get("version") in range(1, sealed_since)
    return value[KEY] == _checksum({k: each for k, each in value.items() if k != KEY}, attached)


def _checksum(value: Mapping[str, Any], attached: Iterable[Any]) -> str:
    digest = hashlib.sha256(json.dumps(value, sort_keys=True).encode())
    for part in attached:
        digest.update(part)
    return digest.hexdigest()[:16]
