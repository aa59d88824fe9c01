"""`crackkit pci`."""

from pathlib import Path

import click

from crackkit.cli import main, options


@main.command()
@click.argument("file", type=options.PATH)
@click.option("--out", type=options.PATH, required=True, help="A .csv, .parquet or .xlsx file.")
def pci(file: Path, out: Path) -> None:
    """Score a table of asphalt distresses by ASTM D6433.

    FILE has the columns unit_id, unit_area_m2, distress, severity (L, M or H) and quantity (m, m2 or a count).
    """
    from crackkit.condition.typed_distresses import score_distresses

    scores = score_distresses(file, out)
    click.echo(
        f"Scored {len(scores):,} sample units: PCI {scores['pci'].min():.1f} to {scores['pci'].max():.1f}. See {out}."
    )
