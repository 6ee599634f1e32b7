"""The backlog: records that have come, and that the checker has not been given yet."""

from collections.abc import Generator
from typing import TypeVar

from urtrace.trace.batch import Batch

T = TypeVar("T")
Waiting = Generator[None, None, T]  # a function that yields whenever it needs more records


class Backlog:
    def __init__(self) -> None:
        self.data, self.length = bytearray(), 0
        self.is_urgent = False  # the checker must catch up, so nothing may wait for more records

    def add(self, batch: Batch) -> None:
        self.data += batch.data
        self.length += batch.length

    def has(self, length: int) -> Waiting[bool]:
        """Wait for this many records. False if that has to be given up."""
        while self.length < length and not self.is_urgent:
            yield
        return self.length >= length

    def take(self, length: int) -> Batch:
        taken, _ = Batch(self.length, bytes(self.data)).split(length)
        self.drop(taken)
        return taken

    def drop(self, first: Batch) -> None:
        del self.data[: len(first.data)]
        self.length -= first.length
