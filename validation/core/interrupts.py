"""Keeps Ctrl-C from being swallowed."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def interruptible() -> Iterator[Callable[[], None]]:
    """Raise KeyboardInterrupt after the block if Ctrl-C came, even if the block caught it.

    Samplers catch it and return partial chains; compilers turn it into other errors. The block
    can call the function that it is given to stop early.
    """
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield lambda: None
        return
    received: list[int] = []

    def raise_if_received() -> None:
        if received:
            raise KeyboardInterrupt

    def remember(number: int, frame: FrameType | None) -> None:
        try:
            previous(number, frame)
        except KeyboardInterrupt:
            received.append(number)
            raise

    signal.signal(signal.SIGINT, remember)
    try:
        yield raise_if_received
    finally:
        signal.signal(signal.SIGINT, previous)
        raise_if_received()
