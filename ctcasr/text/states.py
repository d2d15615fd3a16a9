"""The units of a model made for timing, which has three states for each phone.

The middle state has the phone's name. The other two spell nothing, so any decoder can read the
model's output. The blank stands for a pause.
"""

from __future__ import annotations

from collections.abc import Iterable


def states_of(phone: str) -> tuple[str, str, str]:
    return f"<{phone} onset>", phone, f"<{phone} offset>"


def is_edge_state(token: str) -> bool:
    return token.endswith((" onset>", " offset>"))


def are_states(tokens: Iterable[str]) -> bool:
    return any(map(is_edge_state, tokens))
