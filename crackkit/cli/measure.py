from pathlib import Path

import click

from crackkit.cli import main, options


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
