"""Counts an attempt's tool calls against its cap."""

from dataclasses import dataclass

from assay.gateway.traffic import Stop


@dataclass
class ToolCount:
    """The count that the gateway, or a login's monitor, shares with the corpus server."""

    cap: int | None = None
    by_model: int = 0
    corpus_requests: int = 0

    def allows(self, more: int = 0) -> bool:
        return self.cap is None or self.by_model + self.corpus_requests + more <= self.cap

    def check(self) -> None:
        """Raises Stop if the cap has been passed."""
        if not self.allows():
            raise Stop("tool_cap")
