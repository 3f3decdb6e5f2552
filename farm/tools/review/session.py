"""Answers the review page: its pictures, and saving what was accepted."""

from __future__ import annotations

import json
import mimetypes
import shlex
import threading
from collections.abc import Callable
from typing import Any

from werkzeug.wrappers import Request, Response

from farm.errors import FarmError, InputError
from farm.goldens.approval import Approval, only_writer
from farm.goldens.candidates import distinct
from farm.language import _
from farm.report.digest import shown_path
from farm.tools.review import page
from farm.tools.review.changes import REVIEWED, ChangeGroup
from farm.words import some


class ReviewSession:
    def __init__(self, approval: Approval, groups: list[ChangeGroup]) -> None:
        self._approval, self._lock = approval, threading.Lock()
        self._page, self._pictures = page.render(approval, groups), page.pictures(groups)
        self.finish: Callable[[], None] = lambda: None
        self.ending: dict[str, Any] | None = None
        """What saving did. A review is saved once."""

    def answer(self, path: str, request: Request) -> Response:
        if path == "save" and request.method == "POST":
            return self._answer_save(request.get_json(silent=True))
        if picture := self._pictures.get(path):
            kind = mimetypes.guess_type(picture.path.name)[0] or ""
            return Response(
                picture.data, mimetype=kind if kind.startswith("image/") else "image/png"
            )
        return Response(status=404) if path else Response(self._page, mimetype="text/html")

    def close(self) -> None:
        """Lets a save that has begun end, and no other begin."""
        self._lock.acquire()

    def _answer_save(self, ids: object) -> Response:
        try:
            with self._lock:
                self.ending = self.ending or self._save(ids)
        except FarmError as error:
            return Response(json.dumps({"error": str(error)}), 409, mimetype="application/json")
        response = Response(json.dumps(self.ending), mimetype="application/json")
        response.call_on_close(self.finish)
        return response

    def _save(self, ids: object) -> dict[str, Any]:
        matrix, images = self._approval.matrix, self._approval.images
        known = [image.picture.id for image in images]
        if not isinstance(ids, list) or not all(each in known for each in ids):
            raise InputError("the page named a picture that this run lacks", "Load it again.")
        with only_writer(matrix):
            approval = Approval(
                matrix, images
            )  # The goldens may have changed since the page was made.
            decisions = approval.plan(
                distinct([i for i in images if i.picture.id in ids]), REVIEWED
            )
            refused = [one for one in decisions if one.action == "refuse"]
            if reasons := [f"{one.candidate.provenance.chip}: {one.reason}" for one in refused]:
                raise InputError(_("Nothing was saved.") + "\n" + some(reasons, separator="\n"))
            changed = approval.apply(decisions)
        return {
            "accepted": len(set(ids)),
            "files": [("+ " if path.exists() else "- ") + shown_path(path) for path in changed],
            "command": shlex.join(["git", "add", shown_path(matrix.goldens)]) if changed else "",
            "warnings": list(approval.warnings(decisions)),
        }
