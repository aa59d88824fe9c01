"""The commands that need no store."""

import os
from pathlib import Path
from typing import Any

import click

from crackkit.cli import main, options


@main.command()
@click.argument("folder", type=options.PATH_OR_URL)
@options.mm_per_px
@options.rig
@click.option("--all", "decode_all", is_flag=True, help="Decode every frame of a large survey, not a sample.")
@click.option("--picture", type=options.PATH, metavar="FILE", help="Draw some frames from above, under a metre grid.")
def check(folder: Path, **choices: Any) -> None:
    """Say what a delivery holds and what is wrong with it, without processing it."""
    from crackkit.check import check_survey

    found = check_survey(folder, **choices)
    click.echo(found)
    if found.problems:
        raise SystemExit(1)


@main.command()
@click.argument("folder", type=options.PATH_OR_URL)
@click.option("--lane-width", "lane_width_m", type=float, metavar="M", help="Between the middles of its lines.")
@click.option("--height", "height_m", type=float, metavar="M", help="Of the lens above the road.")
@click.option("--fov", "fov_deg", type=float, metavar="DEG", help="The horizontal field of view, if there is no GPS.")
@click.option("--out", type=options.PATH, default="rig.toml", show_default=True, help="The profile to write.")
def calibrate(folder: Path, **choices: Any) -> None:
    """Write a forward camera's rig profile, and a picture to check it by.

    FOLDER holds pictures or video of a straight, level road with lane markings or kerbs.
    """
    from crackkit.calibration.calibrating import calibrate

    click.echo(calibrate(folder, **choices))


@main.command()
@click.argument("masks", nargs=-1, required=True, type=options.PATH)
@click.option("--mm-per-px", required=True, metavar="X[xY]", help=options.SCALE_HELP)
@click.option("--out", type=options.PATH, required=True, metavar="FILE", help="A .csv, .parquet or .xlsx file.")
def measure(masks: tuple[Path, ...], mm_per_px: str, out: Path) -> None:
    """Measure the cracks in masks, white on black: a row for each mask."""
    from crackkit.measure import measure_masks
    from crackkit.report.tables import write_table

    table = measure_masks(masks, mm_per_px)
    write_table(table, out, "masks")
    click.echo(f"{len(table)} masks, {table['crack_length_m'].sum():,.2f} m of crack: {click.format_filename(out)}")


@main.command()
@click.argument("file", type=options.PATH)
@click.option("--out", type=options.PATH, required=True, help="A .csv, .parquet or .xlsx file.")
def pci(file: Path, out: Path) -> None:
    """Score a table of distresses by ASTM D6433.

    FILE has the columns unit_id, distress, severity (L, M or H) and quantity. An asphalt unit has its unit_area_m2, and
    quantities in m, m2 or a count. A concrete unit has its number of slabs, and quantities in slabs.
    """
    from crackkit.report.rated_units import score_distresses

    scores = score_distresses(file, out)
    click.echo(
        f"Scored {len(scores):,} sample units: PCI {scores['pci'].min():.1f} to {scores['pci'].max():.1f}. See {out}."
    )


@main.command()
@click.option("--out", type=options.PATH, default="crackkit-demo", show_default=True, help="The folder to work in.")
def demo(out: Path) -> None:
    """Generate a survey with known cracks, ingest it, and write its report."""
    click.echo("Drawing a cracked road, and driving it...", err=True)
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    from crackkit.demo import run_demo

    click.echo(run_demo(out))
