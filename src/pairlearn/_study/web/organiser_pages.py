"""What the organiser sees and downloads."""

import io
from codecs import BOM_UTF8
from typing import Any

import numpy as np
import segno
from flask import Response, abort, request

from pairlearn._io.formats.study import StudyPairs, answer_columns, comment_columns, reply_columns
from pairlearn._io.formats.study_database import Study
from pairlearn._io.writers import table_bytes
from pairlearn._study.addresses import is_local, is_web_address
from pairlearn._study.status import status
from pairlearn._study.web import results
from pairlearn._study.web.cards import card, glimpses, pictures_of
from pairlearn._study.web.refits import Review
from pairlearn._study.web.site import Site

_MOST_ITEMS = 300
"""One page lists so many."""
_LONGEST_LINK = 500
_EXPORTS = {"answers": answer_columns, "replies": reply_columns, "comments": comment_columns}
_WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


class OrganiserPages:
    """The views under the organiser's link."""

    def __init__(self, site: Site) -> None:
        self._site, self._items, self._kind = site, site.items, site.settings.kind

    def overview(self) -> Response:
        site = self._site
        is_fitting, review = not site.refits.has_reviewed, site.refits.review
        with self._study() as study:
            facts, n_judged = status(study), study.n_items_judged()
        review = review if facts["n_answers"] else None
        turns, link = list(site.sessions.turns.values()), self._judges_link()
        start = max(request.args.get("from", 0, type=int), 0)
        return site.page(
            "organiser",
            link=link,
            at=request.args.get("at"),
            is_local=is_local(link),
            troubles=list(filter(None, [site.writer.trouble, site.refits.trouble])),
            facts=facts,
            judges=results.judge_rows(site, facts, review),
            n_judged=n_judged,
            n_come=len(turns),
            n_finished=sum(not turn.current for turn in turns),
            is_fitting=is_fitting and facts["n_answers"] > 0 and not site.refits.trouble,
            review=review,
            advice_for_new=site.refits.advice_for_new(),
            start=start,
            sections=self._sections(review, start) if review else [],
        )

    def item(self, row: int) -> Response:
        """Show one item whole, with its estimate, its comments and its answers."""
        items, review = self._items, self._site.refits.review
        if row >= len(items.ids):
            abort(404)
        number = int(self._site.scheduler.numbers[row])
        with self._study() as study:
            pairs, judges, ids = StudyPairs.of(study), study.judges(), study.ids()
            comments = [comment[1:] for comment in study.comments() if comment[0] == ids[number]]
        pairs = pairs.take(pairs.finished & ((pairs.first == number) | (pairs.second == number)))
        is_turned = (pairs.second == number) & (self._kind == "larger")
        others = pairs.first + pairs.second - number
        rows = self._site.scheduler.rows_of(others).tolist()
        shares = np.where(is_turned, 1 - pairs.answer, pairs.answer).tolist()
        answers = [
            {
                "judge": judges[judge].name,
                "id": ids[other],
                "row": at if at < len(items.ids) else None,
                "share": share,
            }
            for judge, other, at, share in zip(pairs.judge, others, rows, shares, strict=True)
        ]
        table = results.estimate_table(review, self._kind) if review else {"row": np.arange(0)}
        places = np.flatnonzero(table["row"] == row)
        return self._site.page(
            "item",
            id=items.ids[row],
            card=card(items, row, items.columns),
            estimate={name: cells[places[0]] for name, cells in table.items()}
            if len(places)
            else None,
            n_ranked=len(table["row"]),
            comments=comments,
            answers=answers,
        )

    def table(self, name: str) -> Response:
        columns: dict[str, Any]
        if name == "estimates":
            review = self._site.refits.fresh_review()
            estimates = dict(review.estimates) if review else {"row": np.arange(0)}
            columns = {"id": np.array(self._items.ids, object)[estimates.pop("row")]} | estimates
        elif name == "links" and self._site.roster:
            columns = self._site.roster.table(self._judges_link())
        else:
            with self._study() as study:
                columns = (_EXPORTS.get(name) or abort(404))(study)
        content = table_bytes(columns)
        # Without the mark, Excel reads Zoë as two other letters.
        return _download(
            content if content.isascii() else BOM_UTF8 + content, f"{name}.csv", "text/csv"
        )

    def workbook(self) -> Response:
        review = self._site.refits.fresh_review()
        with self._study() as study:
            return _download(results.workbook(self._site, study, review), "results.xlsx", _WORKBOOK)

    def qr_code(self) -> Response:
        segno.make_qr(self._judges_link(), error="m").save(picture := io.BytesIO(), "png", scale=20)
        return Response(picture.getvalue(), mimetype="image/png")

    def _study(self) -> Study:
        return Study.snapshot(self._site.settings.path)

    def _judges_link(self) -> str:
        """Return the link as others can reach it.

        Behind a proxy only the browser knows that, so its script says where the page is `at`.
        """
        known, start = self._site.judges_url, request.args.get("at", "")
        if not (is_web_address(start) and len(start) < _LONGEST_LINK):
            return known
        if is_local(start) and not is_local(known):
            return known
        return f"{start}judge/{self._site.links.judges}/"

    def _sections(self, review: Review, start: int) -> list[dict[str, Any]]:
        """Return the whole ranking, or each class, with the items that there is room for."""
        table = results.estimate_table(review, self._kind)
        labels = table.get("class", np.zeros(len(table["row"])))
        runs = np.split(np.arange(len(labels)), np.flatnonzero(labels[1:] != labels[:-1]) + 1)
        room = max(_MOST_ITEMS // len(runs), 1)
        listed = [run[start : start + room] for run in runs]
        rows = table["row"][np.concatenate(listed)].tolist()
        texts = dict(zip(rows, glimpses(self._items, rows), strict=True))

        def line(place: int) -> dict[str, Any]:
            row = int(table["row"][place])
            pictures = pictures_of(self._items, row)
            about = {"id": self._items.ids[row], "text": texts[row], "pictures": pictures[:1]}
            return {name: cells[place] for name, cells in table.items()} | about

        return [
            {"label": labels[run[0]], "size": len(run), "room": room, "shown": list(map(line, own))}
            for run, own in zip(runs, listed, strict=True)
        ]


def _download(content: bytes, name: str, kind: str) -> Response:
    saved = {"Content-Disposition": f"attachment; filename={name}"}
    return Response(content, mimetype=kind, headers=saved)
