"""What the organiser sees and downloads."""

from itertools import groupby, islice
from typing import Any

import numpy as np
from flask import Response, abort

from pairlearn._io.formats.study import Study, answer_table, reply_table
from pairlearn._io.writers import table_bytes
from pairlearn._study.status import status
from pairlearn._study.web.rendering import Cards, page
from pairlearn._study.web.review import Findings
from pairlearn._study.web.site import Site

_MOST_ITEMS, _GLIMPSE = 300, 110
_JUDGED = """
    WITH answered AS (SELECT * FROM pairs JOIN replies ON pair = number WHERE answer IS NOT NULL)
    SELECT count(*) FROM (SELECT first FROM answered UNION SELECT second FROM answered)
"""


class OrganiserPages:
    def __init__(self, site: Site, cards: Cards) -> None:
        self._site, self._cards = site, cards

    def overview(self) -> Response:
        site, findings = self._site, self._site.refits.findings
        with Study.snapshot(site.settings.path) as study:
            facts, numbers = status(study), dict(study.rows("SELECT name, number FROM judges"))
            ((n_judged,),) = study.rows(_JUDGED)
        verdicts = findings.judges if findings else {}
        judges = [own | {"found": verdicts.get(numbers[own["judge"]])} for own in facts["judges"]]
        return page(
            "organiser",
            settings=site.settings,
            link=f"../../judge/{site.links.judges}/",
            troubles=list(filter(None, [site.writer.trouble, site.refits.trouble])),
            facts=facts,
            judges=judges,
            n_judged=n_judged,
            n_come=len(site.desk.turns),
            n_finished=sum(not turn.current for turn in list(site.desk.turns.values())),
            findings=findings,
            groups=self._groups(findings) if findings else [],
        )

    def download(self, name: str) -> Response:
        if name == "estimates" and (findings := self._site.refits.findings):
            columns = dict(findings.estimates)
            columns = {"id": np.array(self._site.items.ids, object)[columns.pop("row")]} | columns
        elif table := {"answers": answer_table, "replies": reply_table}.get(name):
            with Study.snapshot(self._site.settings.path) as study:
                columns = table(study)
        else:
            abort(404)
        saved = {"Content-Disposition": f"attachment; filename={name}.csv"}
        return Response(table_bytes(columns), mimetype="text/csv", headers=saved)

    def _groups(self, findings: Findings) -> list[dict[str, Any]]:
        """Return the whole ranking, or each class, with the items that there is room for."""
        found, classes = findings.estimates, self._site.settings.kind == "same"
        labels = found["estimate"].tolist() if classes else [None] * len(found["row"])
        room, groups = max(_MOST_ITEMS // len(set(labels)), 1), []
        for label, own in groupby(range(len(labels)), labels.__getitem__):
            places = list(own)
            items = [self._item(found, place) for place in islice(places, room)]
            groups.append({"label": label, "size": len(places), "shown": items})
        return groups

    def _item(self, found: dict[str, Any], place: int) -> dict[str, Any]:
        row = int(found["row"][place])
        fields, name = self._cards.fields(row), self._site.items.ids[row]
        text = " · ".join(each.text[: _GLIMPSE + 1] for each in fields if each.text)
        return {column: values[place] for column, values in found.items()} | {
            "id": name,
            "text": "" if text == name else text[:_GLIMPSE] + "…" * (len(text) > _GLIMPSE),
            "photo": next((each.photo for each in fields if each.photo), None),
        }
