"""Ablation results: the score lost on a corpus when each rule is disabled. They are stored beside the pack."""

from pathlib import Path

from prepwise.core.stored import Immutable, Stored


class RuleEvidence(Immutable):
    """Points (score × 100) gained with the rule, over the (dataset, model) pairs whose plan it changes."""

    gain: float
    low: float  # 95% interval over datasets
    high: float
    wins: int
    losses: int
    cells: int
    datasets: int

    def __str__(self) -> str:
        return (
            f"{self.gain:+.2f} points (95% interval {self.low:+.2f} to {self.high:+.2f}); {self.wins} wins and "
            f"{self.losses} losses in {self.cells} (dataset, model) pairs from {self.datasets} datasets"
        )


class Evidence(Stored):
    method: str
    rules: dict[str, RuleEvidence]


def get_evidence_path(pack_path: Path) -> Path:
    return pack_path / "evidence.json" if pack_path.is_dir() else pack_path.with_suffix(".evidence.json")
