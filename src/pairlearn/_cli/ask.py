"""`pairlearn ask`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pairlearn._cli import options, terminal
from pairlearn._utils.errors import InputError, count

if TYPE_CHECKING:
    from pairlearn._io.files import Inputs
    from pairlearn._study.asking import Asking, Forecast


@click.command(short_help="Have a language model answer pairs.")
@options.items
@options.question_and_study
@options.number(
    "-n",
    "n_pairs",
    type=click.IntRange(min=1),
    help="How many pairs the study should hold for this model. With --pairs, all by default.",
)
@click.option("--llm", required=True, metavar="NAME", help="The server's name for the model.")
@click.option(
    "--base-url",
    metavar="URL",
    help="A chat-completions server, such as http://127.0.0.1:8080/v1.  "
    "[default: OPENAI_BASE_URL, or else OpenAI]",
)
@click.option(
    "--api-key-env",
    metavar="NAME",
    help="The environment variable with the key for --base-url.  "
    "[default: OPENAI_API_KEY, but only for OpenAI and OPENAI_BASE_URL]",
)
@options.number(
    "--concurrency",
    type=click.IntRange(min=1),
    default=8,
    help="The most calls at once.  [default: 8]",
)
@options.number(
    "--max-tokens",
    type=click.IntRange(min=1),
    help="The most tokens of a reply, with its thinking.  [default: 16, or 8192 if it needs more]",
)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="The longest wait for one reply.  [default: 120, and up to 600 for a slow model]",
)
@click.option("--retry-skipped", is_flag=True, help="Ask again about the pairs that were skipped.")
@click.option(
    "--dry-run", is_flag=True, help="Show one prompt, and the calls and tokens. Send nothing."
)
@options.design
@options.reading(answers=False)
def ask(
    files: "Inputs",
    items_path: Path,
    question: str,
    path: Path,
    n_pairs: int | None,
    llm: str,
    base_url: str | None,
    api_key_env: str | None,
    concurrency: int,
    max_tokens: int | None,
    timeout: float | None,
    retry_skipped: bool,
    dry_run: bool,
    same: bool,
    **choices: Any,
) -> None:
    """Put pairs of ITEMS to a language model, and keep its answers in a study.

    Each pair is asked in both orders. The items' shown columns go to the server. After any stop,
    the same command goes on. Give the study to fit as PAIRS.
    """
    from pairlearn._cli.designs import read_design
    from pairlearn._study.asking import Asking
    from pairlearn._study.llm.judge import LLMJudge
    from pairlearn._study.status import describe_judge

    judge = LLMJudge(
        llm,
        question,
        base_url=base_url,
        api_key_env=api_key_env,
        concurrency=concurrency,
        max_tokens=max_tokens,
        timeout=timeout,
        retry_skipped=retry_skipped,
    )
    items, design = read_design(files, items_path, n_pairs, study=path, **choices)
    if not (n_pairs or choices["pairs_path"]):
        raise click.UsageError("Missing option '-n', the number of pairs.")
    asking = Asking(items, judge, judge.question, "same" if same else "larger", design, path, True)
    say = partial(terminal.say, err=True)
    with asking.opened(dry_run) as (study, rounds):
        if dry_run:
            terminal.say(_in_words(asking, asking.forecast(rounds)))
            return
        try:
            asking.run(rounds, say)
        except ConnectionError as error:
            raise click.ClickException(terminal.harmless(f"{error} {_kept(path)}")) from None
        except (KeyboardInterrupt, InputError):
            if rounds.n_answers:
                say(_kept(path))
            raise
        facts = asking.conclude(study, rounds)
    lines = {"Judge": describe_judge(facts), "Study": f"{path}. Give it to fit, as PAIRS."}
    lines["Caution"] = (
        "The answers are model-labelled. A model repeats its mistakes, so check it with a few true "
        "values: see suggest --to-label."
    )
    say(terminal.table(lines))


def _kept(path: Path) -> str:
    return f"The answers so far are in {path}, and the same command goes on from there."


def _in_words(asking: "Asking", forecast: "Forecast") -> str:
    if not forecast.prompt:
        return "The study lacks no pair that can be asked, so there would be no call."
    photos = f", and {count(forecast.n_photos, 'photo')}" * bool(forecast.n_photos)
    return (
        f"{forecast.prompt}\n\n{'-' * 40}\n"
        f"A run would make {count(forecast.n_calls, 'call')} like this one, two for each pair, "
        f"with about {float(f'{forecast.n_tokens:.3g}'):,.0f} tokens of text{photos}.\n"
        "A reply takes a few tokens more, or up to thousands from a model that thinks first.\n"
        f"{asking.destination()}\nNothing was sent, and nothing was written."
    )
