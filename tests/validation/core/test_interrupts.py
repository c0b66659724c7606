import signal
from contextlib import suppress

import pytest

from validation.core.interrupts import Terminated, exit_code_of, interruptible


@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, 143), (signal.SIGHUP, 129)])
def test_a_request_to_end_is_raised_again_if_a_sampler_swallows_it(number, code):
    previous = signal.signal(number, signal.SIG_DFL)
    with (
        pytest.raises(Terminated) as caught,
        interruptible(terminable=True),
        interruptible(),
        suppress(KeyboardInterrupt),
    ):
        signal.raise_signal(number)
    assert exit_code_of(caught.value) == code
    assert signal.signal(number, previous) == signal.SIG_DFL


def test_under_nohup_a_hang_up_stays_ignored():
    previous = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with interruptible(terminable=True):
        during = signal.getsignal(signal.SIGHUP)
    signal.signal(signal.SIGHUP, previous)
    assert during == signal.SIG_IGN
