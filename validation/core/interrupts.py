"""Keeps Ctrl-C from being swallowed, and lets a request to end clean up as Ctrl-C does."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

# Windows has no SIGHUP.
_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class Terminated(KeyboardInterrupt):
    """A request to end, with its signal's number. It stops whatever Ctrl-C stops."""


def exit_code_of(interrupt: KeyboardInterrupt) -> int:
    """Return what a shell reports for a program that the signal ended."""
    return 128 + (interrupt.args[0] if isinstance(interrupt, Terminated) else signal.SIGINT)


@contextmanager
def interruptible(*, terminable: bool = False) -> Iterator[Callable[[], None]]:
    """Raise KeyboardInterrupt after the block if one came, even if the block caught it.

    Samplers catch it and return partial chains; compilers turn it into other errors. The block
    can call the function that it is given to stop early. If it is `terminable`, a signal that
    would end the process at once raises `Terminated` instead.
    """
    # Only the main thread gets signals.
    numbers = _SIGNALS if threading.current_thread() is threading.main_thread() else []
    handlers = {int(number): signal.getsignal(number) for number in numbers}
    received: list[KeyboardInterrupt] = []

    def raise_if_received() -> None:
        if received:
            raise received[0]

    def remember(number: int, frame: FrameType | None) -> None:
        try:
            if not callable(handler := handlers[number]):
                raise Terminated(number)
            handler(number, frame)
        except KeyboardInterrupt as interrupt:
            received.append(interrupt)
            raise

    with ExitStack() as afterwards:
        afterwards.callback(raise_if_received)
        for number, handler in handlers.items():
            if callable(handler) or (terminable and handler == signal.SIG_DFL):
                afterwards.callback(signal.signal, number, handler)
                signal.signal(number, remember)
        yield raise_if_received
