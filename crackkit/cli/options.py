"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from crackkit.urls import local_path, path_or_url


class _Path(click.Path):
    def __init__(self, kind: Callable[[str], Path]) -> None:
        super().__init__()
        self.kind = kind

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return self.kind(super().convert(value, param, ctx))  # type: ignore[arg-type]


PATH, PATH_OR_URL = _Path(local_path), _Path(path_or_url)
SCALE_HELP = "Millimetres per pixel, such as 2.3; or across the picture and down it, such as 1x4."

store = click.option("--store", type=PATH, required=True, help="The store's folder.")
mm_per_px = click.option("--mm-per-px", metavar="X[xY]", help=SCALE_HELP)
model = click.option("--model", metavar="M", help="survey (the default), open, cfd, or a model file.")
device = click.option("--device", default="auto", metavar="D", help="auto (the default), cpu, cuda or cuda:N.")
rig = click.option("--rig", type=PATH_OR_URL, help="A rig profile shared by many surveys.")
routes = click.option("--route", "routes", multiple=True, help="Only this route. May be repeated.")
budget = click.option(
    "--budget", type=float, metavar="N", help="The money to spend, such as 250000, in the currency of the rules."
)
rules = click.option("--rules", type=PATH, help="Your table of rules and prices. See crackkit plan --example-rules.")
units = click.option(
    "--units",
    "system",
    type=click.Choice(["metric", "us"], case_sensitive=False),
    default="metric",
    help="metric (the default), or us for feet, inches and miles.",
)
snapshot = click.option("--snapshot", help="An earlier snapshot or a trial, instead of the current one.")
