"""Prepare a model's next input while it works on this one. Order is kept, and memory is bounded."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Given = TypeVar("Given")
Made = TypeVar("Made")


def ahead(values: Iterator[Made]) -> Generator[Made, None, None]:
    """Each value is made, on a thread, while the one before is in use. None of them may be None."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(lambda: next(values, None))
        while (value := coming.result()) is not None:
            coming = thread.submit(lambda: next(values, None))
            yield value


def on_threads(work: Callable[[Given], Made], values: Iterable[Given], threads: int) -> Iterator[Made]:
    """As `map`, on threads. `Executor.map` would submit every value at once, with no bound on memory."""
    with ThreadPoolExecutor(threads) as pool:
        coming: deque[Future[Made]] = deque()
        for value in values:
            coming.append(pool.submit(work, value))
            if len(coming) >= threads:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
