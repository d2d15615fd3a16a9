from typing import Any

class Trellis:
    last: Any
    def __init__(
        self,
        scores: Any,
        units: Any,
        sources: Any,
        targets: Any,
        weights: Any,
        initial: Any,
        best_only: bool,
    ) -> None: ...
    def add_posteriors(self, gamma: Any, columns: Any, totals: Any) -> None: ...
    def trace_back(self, path: Any) -> None: ...
