"""Keeping recent results, for several threads."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

Value = TypeVar("Value")


class Memo:
    """Threads that ask for one key at once wait for one computation. The least recently used go first."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._entries: OrderedDict[Hashable, tuple[threading.Lock, list[Any]]] = OrderedDict()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type["Memo"], tuple[int]]:
        """A copy that is sent to another process starts empty."""
        return Memo, (self._most,)

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        with self._lock:
            computing, result = self._entries.setdefault(key, (threading.Lock(), []))
            self._entries.move_to_end(key)
            if len(self._entries) > self._most:
                self._entries.popitem(last=False)
        with computing:
            if not result:
                result.append(compute())
        return cast(Value, result[0])
