"""Work that is too short for processes."""

import threading
import time

import pytest

from validation.core.parallel import ordered_map


def square_and_thread(number):
    # The later items end first.
    time.sleep(0.03 - number / 500)
    return number**2, threading.get_ident()


@pytest.mark.parametrize("threads", [False, True])
def test_threads_share_it_only_if_they_may_and_keep_its_order(threads):
    squares, used = zip(
        *ordered_map(None, square_and_thread, range(6), threads=threads), strict=True
    )
    assert squares == (0, 1, 4, 9, 16, 25)
    assert (set(used) != {threading.get_ident()}) == threads
