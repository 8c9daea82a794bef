"""Arguments and options that several commands take. `--help` imports this, so it stays light."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import click

import pairlearn
from pairlearn._utils.errors import InputError
from pairlearn._utils.extras import find_device

if TYPE_CHECKING:
    from pairlearn._io.files import Inputs

_Command: TypeAlias = Callable[..., None]

PATH = click.Path(path_type=Path, allow_dash=True)
FRACTION = click.FloatRange(0, 1, min_open=True, max_open=True)
_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}


# Callbacks, which check an option's text and convert it


def _table_name(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    if path:
        from pairlearn._io.writers import check_name

        check_name(path)
    return path


def _picture_name(
    context: click.Context, option: click.Parameter, path: Path | None
) -> Path | None:
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{path}: end the plot's name in .png, .svg or .pdf.")
    return path


def _study_name(context: click.Context, option: click.Parameter, path: Path) -> Path:
    if path == Path("-"):
        raise InputError("A study is written bit by bit, so --study must be a file.")
    return path


def count_or_auto(
    context: click.Context, option: click.Parameter, value: str | None, least: int = 2
) -> Any:
    return value if value in (None, "auto") else click.IntRange(min=least)(value, option, context)


def _share_or_none(context: click.Context, option: click.Parameter, value: str | None) -> Any:
    return None if value in (None, "auto") else click.FloatRange(0, 1)(value, option, context)


def _assignments(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, str]:
    """Split each LEFT=RIGHT. An answer may hold an equals sign, and so may a column's name."""
    assigned = {}
    for text in texts:
        left, sign, right = text.rpartition("=") if option.name == "means" else text.partition("=")
        if not sign or left in assigned:
            raise click.BadParameter(f"Write {option.metavar}, once for each; not {text!r}.")
        assigned[left] = right
    return assigned


def _conditions(
    context: click.Context, option: click.Parameter, conditions: tuple[str, ...]
) -> dict[str, list[str]]:
    """Return the values that were given for each column."""
    values: dict[str, list[str]] = {}
    for condition in conditions:
        column, sign, value = condition.partition("=")
        if not sign:
            raise click.BadParameter(f"Write {option.metavar}; not {condition!r}.")
        values.setdefault(column, []).append(value)
    return values


def _decimal_mark(context: click.Context, option: click.Parameter, word: str | None) -> str | None:
    if word is not None and word not in _MARKS:
        raise click.BadParameter("Give point or comma.")
    return _MARKS.get(word or "")


# Single options

file = partial(click.option, type=PATH, metavar="FILE")
table = partial(file, callback=_table_name)
"""An option for a table that the command writes."""
number = partial(click.option, type=click.IntRange(min=0), metavar="N")
model = click.argument("model_path", metavar="MODEL", type=PATH)
items = click.argument("items_path", metavar="ITEMS", type=PATH)
id_column = click.option(
    "--id",
    "id_column",
    metavar="COLUMN",
    help="The column of ids in ITEMS.  [default: as at fitting, or id]",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
seed = number("--seed", default=0, help="[default: 0]")
items_and_pairs = click.argument(
    "paths", metavar="[ITEMS] PAIRS...", type=PATH, nargs=-1, required=True
)
table_output = table(
    "-o",
    "--output",
    help="CSV, or by its ending .tsv, .xlsx, .parquet, .json or .jsonl.  "
    "[default: standard output]",
)
flip_probability = click.option(
    "--flip-probability",
    type=click.FloatRange(0, 0.5, max_open=True),
    metavar="P",
    help="The chance that an answer was turned round on purpose, for privacy.",
)
weigh_judges = click.option(
    "--weigh-judges/--no-weigh-judges",
    default=None,
    callback=lambda context, option, flag: "auto" if flag is None else flag,
    help="Count careless judges less, and turn reversed ones round.  "
    "[default: yes, unless the judges differ in taste]",
)
row_weight = click.option(
    "--row-weight",
    metavar="COLUMN",
    help="The column of ITEMS that says how many of the population each row stands for.",
)
target_by = click.option(
    "--target-by",
    metavar="COLUMN",
    help="A column of both ITEMS and --target, such as region: each of its values has a target.",
)
control = click.option(
    "--control",
    multiple=True,
    callback=lambda context, option, names: tuple(dict.fromkeys(names)),
    metavar="NAME",
    help="What sways a judge, and is no part of the value: a column, a stem such as length for "
    "length_a and length_b, or side. Texts stand for their lengths. Repeatable.",
)
trust = click.option(
    "--trust",
    multiple=True,
    metavar="JUDGE",
    help="A judge whom the result is for, so that the others only sharpen it: a name, a file's "
    "stem, or people for those of a study. Their pairs must be a random sample. Repeatable.",
)
within = click.option(
    "--within", metavar="COLUMN", help="Pair only items that share a value here, such as a prompt."
)
level = click.option(
    "--level", type=FRACTION, default=0.95, metavar="P", help="[default: 0.95 for the bounds]"
)
plot = file("--plot", callback=_picture_name, help="Draw the result, as .png, .svg or .pdf.")
judge_validity = click.option(
    "--judge-validity",
    callback=_share_or_none,
    metavar="R|auto",
    help="For comparisons: assume this correlation, from 0 to 1, between what the judges agree on "
    "and the truth.  [default: as --labels measure it, or else 1]",
)


# Groups of options

_ID = click.option("--id", "id_column", metavar="COLUMN", help="The column of ids.  [default: id]")
_FOR_DESIGN = (
    click.option("--same", is_flag=True, help="Ask whether two are the same, not which is larger."),
    click.option(
        "--show",
        multiple=True,
        metavar="COLUMN",
        help="A column that the judge sees: text, numbers or photos. Repeatable.  "
        "[default: the only one beside the ids, or a prompt and its replies]",
    ),
    click.option(
        "--show-all",
        is_flag=True,
        help="Show the judge every column but the ids. A table with several needs this or --show.",
    ),
    within,
    click.option(
        "--name",
        metavar="COLUMN",
        help="With a row for each reply: who gave it. No judge sees it, and leaderboard ranks it.",
    ),
    number(
        "--max-appearances",
        type=click.IntRange(min=1),
        help="The most pairs that an item may be in, over all judges.",
    ),
    file("--pairs", "pairs_path", help="Ask the pairs of this table, and no others."),
    _ID,
    seed,
)
_FOR_FEATURES = (
    _ID,
    click.option(
        "--ignore", multiple=True, metavar="COLUMN", help="Leave a column out. Repeatable."
    ),
    click.option(
        "--categorical",
        multiple=True,
        metavar="COLUMN",
        help="Read a column of numeric codes as categories. Repeatable.",
    ),
)
_FOR_FILES = (
    click.option(
        "--sheet",
        multiple=True,
        metavar="[INPUT=]NAME",
        help="The sheet of a workbook: for all, or for one of items, pairs, target, labels, "
        "truth, anchors, grades, roster and checks. Repeatable.",
    ),
    click.option(
        "--decimal",
        callback=_decimal_mark,
        metavar="point|comma",
        help="The decimal mark, for a column such as 1.234 that doesn't show it.",
    ),
    click.option(
        "--dates",
        type=click.Choice(["day-first", "month-first"]),
        help="The order, for a column such as 01/02/2024 that doesn't show it.",
    ),
    click.option(
        "--encoding", metavar="NAME", help="For text that is not Unicode.  [default: Windows-1252]"
    ),
    click.option(
        "--scheduler",
        metavar="ADDRESS",
        help="Have the workers of this Dask scheduler read and score ITEMS, which they must see "
        "at the same path.",
    ),
)
_FOR_ANSWERS = (
    click.option(
        "--column",
        multiple=True,
        callback=_assignments,
        metavar="ROLE=NAME",
        help="Name a column that isn't recognised. Roles include first, second, winner, loser, "
        "same, judge, weight, group, item and rank; judges and questions, which take a list such "
        "as A,B; value and count in --target; and label. Repeatable.",
    ),
    click.option(
        "--means",
        multiple=True,
        callback=_assignments,
        metavar="ANSWER=MEANING",
        help="Say what an answer means, as in 1=second: first, second, tie, same, different, yes, "
        "no, best, worst, skip or a share. For ranks, give 1=largest or 1=smallest. Repeatable.",
    ),
    click.option(
        "--where",
        multiple=True,
        callback=_conditions,
        metavar="COLUMN=VALUE",
        help="Read only the rows of PAIRS that have this value, such as those of one question. "
        "Repeatable.",
    ),
    click.option(
        "--pool",
        multiple=True,
        metavar="COLUMN",
        help="Count the answers under all of this column's values as one question. Repeatable.",
    ),
    click.option(
        "--reverse",
        is_flag=True,
        help="Turn every answer round, as when the winner is the smaller.",
    ),
    click.option(
        "--all-rows",
        is_flag=True,
        help="Also count the answers that their file marks as invalid or rejected.",
    ),
    click.option(
        "--missing",
        multiple=True,
        metavar="CODE|none",
        help="A number that stands for no answer in the target, the labels or the truth, or none "
        "if all are real. Repeatable.  [default: stop at a code such as -99 or 999 that lies far "
        "from the rest]",
    ),
)
_FOR_NEW_MODELS = {
    "--embeddings": "Read free text with this sentence-transformers model too: a name, such as "
    "sentence-transformers/all-MiniLM-L6-v2, or a folder.",
    "--image-embeddings": "Read a column of paths, or a folder as ITEMS, as photos with this "
    "vision model: a name, such as facebook/dinov2-small, or a folder.",
    "--device": "Where networks run: cpu, cuda, mps or auto.  [default: cpu]",
}
_FOR_FITTED_MODELS = {
    "--embeddings": "The name or folder of the fit's text model, if it has moved.",
    "--image-embeddings": "The same for its vision model.",
    "--device": "Where those run: cpu, cuda, mps or auto.  [default: as at fitting]",
}


def features(command: _Command) -> _Command:
    """Add the options on which columns of ITEMS are ids, features and categories."""
    return _with(_FOR_FEATURES, command)


def question_and_study(command: _Command) -> _Command:
    keeps = "The file that keeps the answers."
    command = file("--study", "path", required=True, callback=_study_name, help=keeps)(command)
    asks = 'Such as "Which review is more positive?". The item that is chosen is the larger.'
    return click.option("--question", required=True, metavar="TEXT", help=asks)(command)


def design(command: _Command) -> _Command:
    """Add the options on what a judge is shown, and on how its pairs are chosen."""
    return _with(_FOR_DESIGN, command)


def reading(answers: bool) -> Callable[[_Command], _Command]:
    """Add the options about input files. The command gets them as one argument, `files`."""

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            from pairlearn._io.files import Inputs
            from pairlearn._io.formats.tables import Hints

            hints = Hints(*map(arguments.pop, ("sheet", "encoding", "decimal", "dates")))
            layout = {}
            if answers:
                names = "means", "reverse", "all_rows", "missing", "where", "pool"
                layout = {name: arguments.pop(name) for name in names}
                layout["columns"] = arguments.pop("column")
            with Inputs(hints, **layout, scheduler=arguments.pop("scheduler")) as files:
                command(files=files, **arguments)

        return _with(_FOR_ANSWERS + _FOR_FILES if answers else _FOR_FILES, run)

    return decorate


def pretrained(fitted: bool) -> Callable[[_Command], _Command]:
    """Add the options about pretrained models. The command gets them as one dict, `pretrained`.

    For a model that is `fitted`, they say where those are now.
    """
    helps = _FOR_FITTED_MODELS if fitted else _FOR_NEW_MODELS

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            models = {k: arguments.pop(k) for k in ("embeddings", "image_embeddings", "device")}
            arguments["files"].photo_column = "photo" if models["image_embeddings"] else None
            command(pretrained=models, **arguments)

        return _with([click.option(flag, metavar="NAME", help=helps[flag]) for flag in helps], run)

    return decorate


def _with(options: Sequence[Callable[[_Command], _Command]], command: _Command) -> _Command:
    for option in reversed(options):
        command = option(command)
    return command


def load_model(path: Path, files: "Inputs", pretrained: dict[str, str | None]) -> Any:
    """Load MODEL, with its pretrained models where the options say, and tell `files` of photos."""
    model = pairlearn.load(path)
    encoders = model._result.encoder.pretrained
    usable = {"device", *(encoder.option for encoder in encoders)} if encoders else set()
    chosen = {name: value for name, value in pretrained.items() if value is not None}
    if unused := chosen.keys() - usable:
        flag = min(unused).replace("_", "-")
        raise InputError(
            f"{path} has no such pretrained model, so --{flag} does not apply. Leave it out."
        )
    if "device" in chosen:
        type(encoders[0]).require()
        find_device(chosen["device"])
    photos = (encoder.name for encoder in encoders if encoder.holds == "photo")
    files.photo_column = next(photos, None)
    return model.set_params(**chosen, verbose=True) if encoders else model
