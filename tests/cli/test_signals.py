import signal

import pytest

from ctcasr.cli.command import until_signalled


def test_the_first_signal_asks_for_an_end_and_the_second_acts_as_usual():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with until_signalled() as is_asked:
            assert not is_asked()
            signal.raise_signal(signal.SIGINT)
            assert is_asked()
            with pytest.raises(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)
        with until_signalled():
            pass
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
