"""The `crackkit` command. Each subcommand imports its work when it runs, so that --help is instant."""

import importlib
import pkgutil
from typing import Any

import click

from crackkit.errors import CrackkitError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click ends quietly when the reader has had enough
            raise
        except (CrackkitError, OSError, MemoryError) as error:
            raise click.ClickException(str(error) or "The memory ran out.") from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="crackkit")
def main() -> None:
    """Survey-vehicle images in; Parquet tables of cracks and pavement condition out."""


for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
