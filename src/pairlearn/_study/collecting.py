"""`collect`: people answer pairs on a page that this process serves."""

import atexit
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pairlearn._io import readers
from pairlearn._io.files import Inputs
from pairlearn._io.formats.sources import STANDARD
from pairlearn._io.output import check_destinations, write_whole
from pairlearn._io.writers import check_name, table_bytes
from pairlearn._study.addresses import is_web_address
from pairlearn._study.check_pairs import CheckPairs, read_checks
from pairlearn._study.inputs import design_for, prepare, read_instructions, read_shown
from pairlearn._study.roster import invitations
from pairlearn._utils.arrays import Seed
from pairlearn._utils.checks import flag, generator, text, whole_number
from pairlearn._utils.errors import InputError, quote
from pairlearn._utils.extras import require_collect

if TYPE_CHECKING:
    from pairlearn._study.web.site import Site

_LAST_PORT = 65_535


def collect(
    items: Any,
    question: str,
    study: str | PathLike[str],
    *,
    same: bool = False,
    show: str | Sequence[str] | None = None,
    within: Any = None,
    name: str | None = None,
    max_appearances: int | None = None,
    pairs: Any = None,
    per_judge: int | None = None,
    instructions: str | PathLike[str] | None = None,
    completion_url: str | None = None,
    roster: Any = None,
    links: str | PathLike[str] | None = None,
    avoid: str | None = None,
    comments: bool = False,
    checks: Any = None,
    language: str | PathLike[str] = "en",
    host: str = "127.0.0.1",
    port: int = 0,
    random_state: Seed = None,
    **dialect: Any,
) -> "Server":
    """Serve a page where people answer pairs, and keep their answers in a study.

    The server runs in the background from the moment that this returns. An answer is on the disk
    before its judge sees the next pair. It needs the extra `collect`.

    Parameters
    ----------
    items : data frame, list, path, or the result of `read_items`
        A study names each row by its column `id`, or else its pandas index or its position.
        A path may be a folder of photos or PDFs. In a table of battles, each row is a pair.
        Those are served in a random order.
    question : str
        Such as "Which essay is better?". The item that is chosen is the larger.
    study : path
        The file that keeps the answers. The same call goes on from there, with the same links.
    same : bool
        Ask whether two items are the same, and not which is larger.
    show : str, list of str or "all", optional
        The columns that the judges see, or "all" for every one but the ids. A table with several
        needs it.
    within : str or array, optional
        A column, or a value for each row. Only rows that share a value are paired.
    name : str, optional
        With a row for each reply: the column of who gave it, as in `ask`.
    max_appearances : int, optional
        The most distinct pairs that an item may be in, over all judges.
    pairs : data frame or path, optional
        Ask the pairs of this table, whose columns `first` and `second` hold ids, and no others.
        For battles it is a sample from ``pairlearn suggest``, or has their ids.
    per_judge : int, optional
        How many pairs each judge gets. By default they go on until they choose to finish.
    instructions : str or path, optional
        A text that each judge reads and agrees to first, or the name of a file that holds it.
    completion_url : str, optional
        A link for the last page, such as Prolific's. Skips then don't count towards `per_judge`.
    roster : data frame, list of names or path, optional
        The judges, in a column `name`. Each gets a link of their own, and no one else is let in.
    links : path, optional
        A file for the table of the roster's links.
    avoid : str, optional
        A column of both `roster` and `items`. No judge sees an item that has their own value.
    comments : bool
        Let the judges leave a comment on each item.
    checks : data frame or path, optional
        Pairs with a known answer, in any layout of answers. They are mixed in, scored for each
        judge, and left out of every fit.
    language : str or path
        That of the judges' pages: "en", "ar", "de", "es", "fr", "pt", "zh", or a .po file.
    host : str
        Where to listen. Only this machine can reach the default.
    port : int
        By default the one that this study had last, or else any free one.
    random_state : int, RandomState or Generator, optional
        Seeds the choice of pairs. The links are random whatever it is.
    **dialect
        How to read any files, as for `read_items`: `id`, `sheet`, `decimal`, `dates`, `encoding`.

    Returns
    -------
    Server
        A context manager. Send the judges its `judges_url` or, with a roster, each their own from
        the dict `links`. Keep its `organiser_url` to yourself. Leaving its block, or its `close()`,
        stops all its threads and processes.

    Examples
    --------
    >>> from pairlearn import collect, read_study
    >>> with collect(["fig", "pear", "apple"], "Which is sweeter?", "fruit.db") as server:
    ...     print(server.judges_url)  # Wait here for as long as people should answer.
    http://127.0.0.1:.../judge/.../
    >>> read_study("fruit.db")["n_answers"]
    0
    """
    require_collect()
    from pairlearn._study.web.languages import read_language
    from pairlearn._study.web.server import serving
    from pairlearn._study.web.site import Settings

    question, host = text(question, "question"), text(host, "host")
    if not isinstance(study, str | PathLike):
        raise InputError(f"study is a {type(study).__name__}. Give the name of a file.")
    if whole_number(port, "port", 0) > _LAST_PORT:
        raise InputError(f"port must be {_LAST_PORT:,} or less, but it is {port}.")
    if roster is None and (links is not None or avoid is not None):
        raise InputError("Links of their own, and items to avoid, are for a roster. Give one too.")
    quota, cap = _count(per_judge, "per_judge"), _count(max_appearances, "max_appearances")
    path, kind = Path(study), "same" if flag(same, "same") else "larger"
    if links is not None:
        check_links(links := readers.as_path(links), path, [items, pairs, roster, checks])
    with readers.opened("collect", dialect, ["id"]) as files:
        instructions = read_instructions(instructions, files)
        pairs, roster, checks = read_tables(files, pairs, roster, checks)
    if isinstance(items, str | PathLike):
        items = read_shown(items, show, name, True, **dialect)
    shown, listed = prepare(items, show, within, pairs, name=name, study=path)
    seed = int(generator(random_state).integers(2**31))
    settings = Settings(
        path,
        question,
        kind,
        design_for(shown, listed, quota, seed, cap, whole=False),
        instructions,
        _web_address(completion_url),
        None if roster is None else invitations(roster, avoid, shown),
        CheckPairs() if checks is None else read_checks(checks, shown, kind),
        flag(comments, "comments"),
        read_language(language),
    )
    with ExitStack() as stack:
        site = stack.enter_context(serving(settings, shown, host, int(port)))
        if site.roster and links:
            write_whole(links, table_bytes(site.roster.table(site.judges_url), links), private=True)
        server = Server(site)
        server.push(stack.pop_all())
    # This also keeps a server running that its caller holds no name for.
    atexit.register(stop := server.close)
    server.callback(atexit.unregister, stop)
    return server


class Server(ExitStack):
    """The running pages of `collect`."""

    def __init__(self, site: "Site") -> None:
        super().__init__()
        self._items = site.items
        self.judges_url, self.organiser_url = site.judges_url, site.organiser_url
        self.links = site.roster.links(site.judges_url) if site.roster else {}

    def __repr__(self) -> str:
        """The organiser's link is a secret, which a notebook should not keep unasked."""
        return f"Server(judges_url={self.judges_url!r})"


def read_tables(files: Inputs, pairs: Any, roster: Any, checks: Any) -> list[Any]:
    """Read those of the three that are files."""
    ways: tuple[Callable[[Path], Any], ...] = (
        files.pairs_table,
        partial(files.table, role="roster", expected=["name"]),
        partial(files.pairs_table, role="checks"),
    )
    given = zip(ways, (pairs, roster, checks), strict=True)
    return [read(Path(x)) if isinstance(x, str | PathLike) else x for read, x in given]


def check_links(links: Path, study: Path, inputs: Sequence[Any]) -> None:
    """Refuse a file for the links that can't be written, or is the study or one of the inputs."""
    if links == STANDARD or links.resolve() == study.resolve():
        raise InputError("The links need a file of their own. Give another.")
    check_name(links)
    check_destinations([links], [Path(x) for x in inputs if isinstance(x, str | PathLike)])


def _count(value: int | None, name: str) -> int | None:
    return None if value is None else whole_number(value, name, 1)


def _web_address(url: str | None) -> str | None:
    if url is None or is_web_address(url := text(url, "completion_url")):
        return url
    raise InputError(f"The completion URL must begin with https:// or http://: {quote(url)}.")
