"""Arguments and options that several commands take."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)

model = click.argument("model_path", metavar="MODEL", type=PATH)
items = click.argument("items_path", metavar="ITEMS", type=PATH)
id_column = click.option(
    "--id",
    "id_column",
    metavar="COLUMN",
    help="The column of ids in ITEMS.  [default: as at fitting, or id]",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
