"""Loaded by every Python of a build: lists folders in sorted order, and gives temporary files repeatable names.

A folder's order decides link order, and temporary build folders (meson's, CMake's) end up in debug information.
"""

from __future__ import annotations

import itertools
import os
import sys
import tempfile
import zlib
from typing import Any, Callable, Iterator


class SortedEntries:
    """What `os.scandir` returns, in name order."""

    def __init__(self, entries: Any) -> None:
        with entries:
            self._entries: Iterator[Any] = iter(sorted(entries, key=lambda entry: entry.name))

    def __iter__(self) -> SortedEntries:
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> SortedEntries:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


class Ordered:
    """A callable object, because pathlib stores `os.listdir` in a class, where a function would become a method."""

    def __init__(self, listing: Callable[..., Any], order: Callable[[Any], Any]) -> None:
        self._listing, self._order = listing, order
        self.__name__ = listing.__name__
        if listing in os.supports_fd:
            os.supports_fd.add(self)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._order(self._listing(*args, **kwargs))


_counter: Iterator[int] = itertools.count()


def _candidate_names() -> Iterator[str]:
    # Seeded by the command line, so that parallel processes try different names.
    seed = zlib.crc32(ascii(getattr(sys, "argv", [])).encode())
    return (f"{(seed + number) % 2**32:08x}" for number in _counter)


vars(os).update(listdir=Ordered(os.listdir, sorted), scandir=Ordered(os.scandir, SortedEntries))
vars(tempfile).update(_get_candidate_names=_candidate_names)
