"""segment, train and evaluate."""

from pathlib import Path
from typing import Any

import click

from crackkit.cli import main, options


@main.command()
@click.argument("images", nargs=-1, required=True, type=options.PATH_OR_URL)
@click.option("--out", type=options.PATH, required=True, metavar="DIR", help="Where the masks go.")
@click.option("--classes", is_flag=True, help="Write every class, as a palette, and not only the cracks.")
@options.mm_per_px
@options.model
@options.device
def segment(images: tuple[Path, ...], out: Path, **settings: Any) -> None:
    """Write a cleaned mask for each picture."""
    from crackkit.segmenting import segment

    result = segment(images, out, **settings)
    for picture, reason in result.rejected.items():
        click.echo(f"Rejected {click.format_filename(picture)}: {reason}", err=True)
    if not result.masks:
        raise click.ClickException("No picture could be read.")
    click.echo(f"{len(result.masks)} masks in {click.format_filename(out)}")


@main.command()
@click.argument("data", type=options.PATH)
@click.option("--out", type=options.PATH, default="model.safetensors", show_default=True, help="The model to write.")
@click.option("--from", "start_from", metavar="M", help="Fine-tune this model: survey, open, cfd or a file.")
@click.option(
    "--recipe", metavar="NAME", help="survey, open, cfd, paper; with --from, refine, drawing, areas or open-areas."
)
@click.option("--areas-from", metavar="M", help="Start the areas from this model, where --from knows only cracks.")
@click.option("--taught", type=options.PATH, metavar="DIR", help="What `crackkit teach` wrote for DATA.")
@click.option("--steps", type=click.IntRange(1), help="In place of the recipe's.")
@click.option("--branches", type=click.IntRange(1, 16), help="Parallel branches, in place of the recipe's.")
@click.option("--positive-ratio", type=click.FloatRange(0.01, 100), help="Positive to negative patches (paper).")
@click.option("--leave-out", multiple=True, metavar="SET", help="A set not to train on.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@options.device
def train(data: Path, out: Path, **settings: Any) -> None:
    """Train or fine-tune a model on images and masks.

    DATA holds images/ and masks/, or several such sets. After an interruption, the same command resumes.
    """
    from crackkit.training.train import train

    click.echo(train(data, out, **settings))


@main.command()
@click.argument("data", type=options.PATH)
@click.option("--out", type=options.PATH, required=True, metavar="DIR", help="Where the teacher's opinions go.")
@click.option("--recipe", default="survey", show_default=True, help="survey or open.")
@click.option("--pretrained", default="facebook/dinov2-small", show_default=True, help="A model's name, or its folder.")
@click.option("--steps", type=click.IntRange(1), help="In place of the recipe's.")
@click.option("--leave-out", multiple=True, metavar="SET", help="A set that the teacher does not learn from.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@options.device
def teach(data: Path, out: Path, **settings: Any) -> None:
    """Train a large teacher network, and keep its opinion of each picture for `train --taught`."""
    from crackkit.training.teacher import teach

    click.echo(f"Opinions of {teach(data, out, **settings)} pictures in {click.format_filename(out)}")


@main.command()
@click.argument("data", type=options.PATH)
@options.model
@click.option("--split", default="test", show_default=True, help="train, val, test or all, where there is a split.csv.")
@options.mm_per_px
@click.option(
    "--sheet", type=options.PATH, default="worst.jpg", show_default=True, help="The worst pictures, coloured."
)
@options.device
def evaluate(data: Path, sheet: Path, **settings: Any) -> None:
    """Score a model on images and masks."""
    from crackkit.training.evaluate import evaluate

    click.echo(
        evaluate(data, sheet=sheet, **settings).reset_index().to_string(index=False, float_format="%.4f", na_rep="-")
    )
    click.echo(f"Worst pictures: {click.format_filename(sheet)}")
