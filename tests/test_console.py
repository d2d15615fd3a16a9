import itertools
import time

from ctcasr.display.console import Console


def test_a_log_gets_plain_lines_now_and_then(capsys, monkeypatch):
    monkeypatch.setattr(time, "monotonic", itertools.count(step=5).__next__)
    console = Console()
    for done in range(10):
        console("Reading [red]a", done, 10, "so far")
    assert capsys.readouterr().err == "Reading [red]a: 4/10 so far\nReading [red]a: 8/10 so far\n"


def test_a_terminal_gets_a_bar_and_results_stay_on_stdout(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    now = [0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    console = Console()
    console("Epoch [1]", 2, 10)
    assert capsys.readouterr().err == ""  # A job that is over at once shows no bar.
    now[0] = 1
    console("Epoch [1]", 3, 10, "[/noise]")
    console.result("words")
    shown = capsys.readouterr()
    assert all(part in shown.err for part in ("Epoch [1]", "3/10", "[/noise]", "\x1b["))
    assert shown.out == "words\n"
