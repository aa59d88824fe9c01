"""One survey's scores, for summaries. It reads one small file and starts no query engine."""

from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq


class UnitScore(NamedTuple):
    pci: float
    crack_pci: float
    unit_id: str
    rating: str
    area_m2: float


class SurveyScores(NamedTuple):
    scored: list[UnitScore]  # the worst first
    unscored: int
    other_surface: int

    @classmethod
    def of(cls, store: Path, run_id: str) -> "SurveyScores":
        file = store / "runs" / run_id / "units.parquet"
        columns = ["pci", "crack_pci", "unit_id", "pci_rating", "rating", "area_m2", "flags"]
        units = pq.ParquetFile(file).read(columns).to_pylist() if file.exists() else []
        # Version 0.2 gave a pci and its rating only to units that were inspected.
        scored = [
            UnitScore(crack_pci if pci is None else pci, crack_pci, unit_id, pci_rating or rating, area_m2)
            for pci, crack_pci, unit_id, pci_rating, rating, area_m2, _ in map(dict.values, units)
            if crack_pci is not None
        ]
        return cls(sorted(scored), len(units) - len(scored), sum("other_surface" in (u["flags"] or "") for u in units))

    def __str__(self) -> str:
        """The area-weighted means."""
        if not (area_m2 := sum(unit.area_m2 for unit in self.scored)):
            return "no score"
        pci = sum(unit.pci * unit.area_m2 for unit in self.scored) / area_m2
        crack_pci = sum(unit.crack_pci * unit.area_m2 for unit in self.scored) / area_m2
        return f"pci {pci:.1f} (crack_pci {crack_pci:.1f})"
