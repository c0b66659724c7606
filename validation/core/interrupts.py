"""Keeps Ctrl-C from being swallowed, and lets a request to end clean up as Ctrl-C does."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import FrameType
from typing import NoReturn

type Handler = Callable[[int, FrameType | None], object]

# Windows has no SIGHUP.
_REQUESTS_TO_END = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


class Terminated(KeyboardInterrupt):
    """A request to end. As a KeyboardInterrupt, it stops whatever Ctrl-C stops."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


def exit_code_of(interrupt: KeyboardInterrupt) -> int:
    """Return what a shell reports for a program that the signal ended."""
    return 128 + (interrupt.number if isinstance(interrupt, Terminated) else signal.SIGINT)


@contextmanager
def terminable() -> Iterator[None]:
    """Raise `Terminated` on SIGTERM or SIGHUP, unless it is ignored or handled already."""

    def terminate(number: int, _frame: FrameType | None) -> NoReturn:
        raise Terminated(number)

    with ExitStack() as handlers:
        for number in _REQUESTS_TO_END:
            if signal.getsignal(number) == signal.SIG_DFL:
                handlers.enter_context(_handled(number, terminate))
        yield


@contextmanager
def interruptible() -> Iterator[Callable[[], None]]:
    """Raise KeyboardInterrupt after the block if one came, even if the block caught it.

    Samplers catch it and return partial chains; compilers turn it into other errors. The block
    can call the function that it is given to stop early.
    """
    received: list[KeyboardInterrupt] = []

    def raise_if_received() -> None:
        if received:
            raise received[0]

    def remember(previous: Handler, number: int, frame: FrameType | None) -> None:
        try:
            previous(number, frame)
        except KeyboardInterrupt as interrupt:
            received.append(interrupt)
            raise

    with ExitStack() as handlers:
        handlers.callback(raise_if_received)
        for number in (signal.SIGINT, *_REQUESTS_TO_END):
            if callable(previous := signal.getsignal(number)):
                handlers.enter_context(_handled(number, partial(remember, previous)))
        yield raise_if_received


@contextmanager
def _handled(number: int, handler: Handler) -> Iterator[None]:
    """Only the main thread gets signals, so in any other this does nothing."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)
