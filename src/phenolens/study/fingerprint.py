"""Short names that change whenever what they stand for does."""

import hashlib
import json


def fingerprint(*parts: object) -> str:
    """A hash of values that JSON can hold, whatever the order of their keys.

    >>> fingerprint({"a": 1, "b": 2}) == fingerprint({"b": 2, "a": 1}) != fingerprint({"a": 1, "b": 3})
    True
    """
    return digest(json.dumps(parts, sort_keys=True, allow_nan=False).encode())


def digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=12).hexdigest()
