"""A generated survey taken through the whole pipeline, with what was found beside what is true."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from crackkit.errors import CrackkitError
from crackkit.flows.launching import ingest
from crackkit.report.page import write_report
from crackkit.store.reader import open_store
from crackkit.store.summary import Summary
from crackkit.synthetic.drive import write_survey
from crackkit.synthetic.road import CONDITIONS, Road, cracked_road

SEED, SECTION_M, MM_PER_PX, FRAME_M = 3, 45, 3.0, 3.0
ROUTE = "DEMO"
_UNITS = """
SELECT from_m, to_m, crack_length_m, pci, crack_pci, rating,
    alligator_low_m2 + alligator_medium_m2 + alligator_high_m2 AS alligator_m2
FROM latest_units ORDER BY from_m
"""


@dataclass(frozen=True)
class Demo:
    """`units` has each sample unit's measures, and the same with the prefix `true_`."""

    summary: Summary
    units: pd.DataFrame
    survey: Path
    store: Path
    report: Path

    def __str__(self) -> str:
        measures = {"crack_length_m": "crack length, m", "alligator_m2": "alligator, m2", "pci": "pci"}
        lines = [
            " " * 10 + "".join(f"{heading:>18}" for heading in measures.values()),
            f"{'unit':>10}" + f"{'found':>11}{'true':>7}" * len(measures),
        ]
        for unit in self.units.to_dict("records"):
            figures = "".join(f"{unit[name]:11.1f}{unit[f'true_{name}']:7.1f}" for name in measures)
            lines.append(f"{unit['from_m']:4.0f}-{unit['to_m']:3.0f} m{figures}  {unit['rating']}")
        table = "\n".join(lines)
        return (
            f"{self.summary}\n\n{table}\n\n"
            f"Survey: {self.survey}\nStore:  {self.store}\nReport: {self.report}\n\n"
            f"Open the report in a browser, or try:\n"
            f'  crackkit query --store {shlex.quote(str(self.store))} "SELECT name, pci, rating FROM latest_sections"'
        )


def run_demo(out: Path | str = "crackkit-demo") -> Demo:
    """Draw a road that goes from good to very poor, drive it, ingest the frames and write the report, all in `out`."""
    survey, sections, store, report = (
        Path(out, name) for name in ("demo-road", "sections.csv", "store", "report.html")
    )
    if not survey.exists() and (taken := [path for path in (sections, store, report) if path.exists()]):
        raise CrackkitError(f"{taken[0]} is not the demo's, and the demo would change it. Name another folder.")

    road = cracked_road(SEED, SECTION_M * len(CONDITIONS), list(CONDITIONS))
    write_survey(road, survey, mm_per_px=MM_PER_PX, frame_length_m=FRAME_M, route=ROUTE)
    rows = [
        f"S{index + 1},{ROUTE},{index * SECTION_M},{(index + 1) * SECTION_M},Drawn {condition}\n"
        for index, condition in enumerate(CONDITIONS)
    ]
    sections.write_text("".join(["section_id,route,from_m,to_m,name\n", *rows]))
    summary = ingest(survey, store, sections=sections)
    units = _beside_truth(open_store(store).sql(_UNITS), road)
    return Demo(summary, units, survey, store, write_report(store, report))


def _beside_truth(units: pd.DataFrame, road: Road) -> pd.DataFrame:
    stretches = list(zip(units.from_m, units.to_m, strict=True))
    true_pci = [road.crack_pci(*ends) for ends in stretches]  # nothing but cracks is drawn
    return units.assign(
        true_crack_length_m=[road.crack_length_m(*ends) for ends in stretches],
        true_alligator_m2=[
            road.distresses(*ends).query("distress == 'alligator'").quantity.sum() for ends in stretches
        ],
        true_pci=true_pci,
        true_crack_pci=true_pci,
    )
