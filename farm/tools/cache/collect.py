"""Compiles a chip's graphs on its phone, takes the files, and proves them on a fresh install."""

from __future__ import annotations

import datetime
import hashlib
import json
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from farm.app.attempt import Attempt
from farm.app.config import BuildUnderTest
from farm.app.expect import Expect, fail_if_any
from farm.app.image_judge import ImageJudge
from farm.app.picture import Picture
from farm.causes import cause_of
from farm.errors import AppFailure, FarmError, InputError, Unsupported
from farm.facts import Asset, Library
from farm.images import decode
from farm.lab import Lab
from farm.matrix.model import Tier
from farm.model import layout
from farm.model.lock import Contents, sort_files
from farm.model.manifest import (
    CollectedFile,
    CollectedTier,
    Manifest,
    Proof,
    parse_manifest,
    read_manifest,
)
from farm.model.mirror.fetch import fetch_model
from farm.model.mirror.fetched import FetchedModel
from farm.model.preflight.compiled import duplicates
from farm.model.preflight.shared import Preflight, reading
from farm.model.sources.listings import INDEX, MANIFEST
from farm.pool.jobs import COLD, DOWNLOADED
from farm.run.one_phone import OnePhone, one_phone
from farm.storage import sha256_of
from farm.tools.cache.compiled_files import CompiledFiles, lay_out
from farm.words import some


@dataclass(frozen=True)
class _Cold:
    tier: Tier
    picture: Picture
    record: CollectedTier
    doubt: str
    """Why the ledger does not trust the install or the picture that the graphs came from."""


class Collector:
    def __init__(
        self,
        lab: Lab,
        subject: BuildUnderTest,
        chip: str,
        output: Path,
        status: Callable[[str], None],
        star: str | None = None,
    ) -> None:
        self._lab, self._matrix, self._subject = lab, lab.matrix, subject
        self._chip, self._output = lab.matrix.chips[chip], output
        self._status, self._star = status, star
        self._published = Preflight(self._matrix, None)
        self._files: dict[str, CollectedFile] = {}
        self._records: dict[str, CollectedTier] = {}

    def collect(self, tiers: Sequence[Tier]) -> list[CollectedTier]:
        """The manifest is saved after each step, so a file is never there without its mark."""
        self._records = {record.tier: record for record in self._earlier_records()}
        mirror = self._fetch() if self._matrix.profiles["build"].mirror else None
        with one_phone(
            self._lab, self._subject, self._chip.id, self._status, mirror=mirror
        ) as solo:
            colds = [self._compile(solo, tier) for tier in tiers]
        try:
            self._prove(colds, solo.unit.id)
        except FarmError as error:
            for cold in colds:
                if self._records[cold.tier.name] is cold.record:
                    self._mark(cold, _not_proved(error))
        return [self._records[tier.name] for tier in tiers]

    def _earlier_records(self) -> Sequence[CollectedTier]:
        """The new manifest replaces the old one, so it keeps the records of other tiers."""
        own = self._output / MANIFEST.format(chip=self._chip.id)
        with reading():
            published = read_manifest(self._published.source, self._chip.id)
        local = parse_manifest(own.read_bytes(), str(own)) if own.exists() else None
        return [record for each in (published, local) if each for record in each.tiers]

    def _fetch(self) -> FetchedModel:
        return fetch_model(self._matrix, self._subject.lock, self._status)

    def _compile(self, solo: OnePhone, tier: Tier) -> _Cold:
        globs = layout.tier_graphs(self._matrix, self._chip, tier)
        # Tiers may share a graph, which an app that cannot clear its cache then restores.
        shared = {name for name, glob in globs.items() if layout.matching(glob, self._files)}
        with solo.attempt(self._cold_state(solo, tier)) as (app, expect):
            files = CompiledFiles(solo.last.attempt, solo.last.driver)
            files.check_readable()
            before = files.snapshot()
            picture = app.generate(app.request(tier))
            restored = [g.name for g in picture.graphs if g.action == "restored"]
            if restored := [name for name in restored if not shared & {name, ""}]:
                raise AppFailure(f"{some(restored)} came from a cache", cause="not-cold")
            lacking = _judge(expect, solo.last.attempt, picture)
            new = [name for name, mark in files.snapshot().items() if before.get(name) != mark]
            library = solo.last.attempt.installed.library or Library("")
            star = library.version.partition(".")[0] if self._star is None else self._star
            wanted = {name: glob for name, glob in globs.items() if name not in shared}
            names = lay_out(wanted, picture.graphs, new, star) if wanted else {}
            record = self._take(files, names, solo, tier, library)
        return _Cold(tier, picture, record, lacking or str(solo.why_not_trusted(tier) or ""))

    def _cold_state(self, solo: OnePhone, tier: Tier) -> str:
        try:
            with solo.attempt(COLD) as (_, expect), suppress(Unsupported):
                expect.all_assets()
        except Unsupported as error:
            globs = layout.tier_graphs(self._matrix, self._chip, tier).values()
            # With nothing published, a new install is cold by itself.
            if any(layout.matching(glob, self._published.files) for glob in globs):
                message = f"{tier.name} cannot be compiled cold: {error.message}"
                raise InputError(
                    message, "Give the driver `clear_cache`, or unpublish the tier's graphs."
                ) from None
            with solo.attempt(DOWNLOADED) as (_, expect), suppress(Unsupported):
                expect.all_assets()
            return DOWNLOADED
        return COLD

    def _take(
        self,
        files: CompiledFiles,
        names: dict[str, str],
        solo: OnePhone,
        tier: Tier,
        library: Library,
    ) -> CollectedTier:
        with tempfile.TemporaryDirectory(dir=self._output, prefix=".") as scratch:
            for path, name in names.items():
                self._status(f"copy {path}")
                files.pull(name, file := Path(scratch, path))
                size = file.stat().st_size
                self._files[path] = CollectedFile(path=path, bytes=size, sha256=sha256_of(file))
            globs = layout.tier_graphs(self._matrix, self._chip, tier).values()
            own = [path for glob in globs for path in layout.matching(glob, self._files)]
            record = CollectedTier(
                tier=tier.name,
                files=tuple(self._files[path] for path in dict.fromkeys(own)),
                model=self._subject.model,
                adapter=library.name,
                adapter_version=library.version,
                build=self._subject.build.sha256,
                phone=solo.unit.id,
                virtual=solo.unit.identity.virtual,
                collected=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
                proof=Proof(result="unproved", reason="the proof did not run"),
            )
            self._save(record)
            for path in names:
                (self._output / path).parent.mkdir(parents=True, exist_ok=True)
                Path(scratch, path).replace(self._output / path)
        return record

    def _prove(self, colds: Sequence[_Cold], compiled_on: str) -> None:
        assets = [Asset(file.path, file.bytes, file.sha256) for file in self._files.values()]
        others = [a for a in self._published.hashed.values() if a.path not in self._files]
        hashes = {asset.sha256 for asset in assets}
        for clash in duplicates(
            self._matrix, [a for a in (*assets, *others) if a.sha256 in hashes]
        ):
            raise AppFailure(clash.message, cause=clash.cause)
        subject = self._subject
        if lock := subject.lock:
            locked = (*(a for a in lock.assets if a.path not in self._files), *assets)
            subject = replace(
                subject, lock=sort_files(self._matrix, Contents(locked, lock.details))
            )
        fetched = self._fetch()
        with ExitStack() as stack:
            extra = {path: self._output / path for path in self._files}
            if listing := _listing(fetched, assets):
                extra[INDEX] = Path(stack.enter_context(tempfile.TemporaryDirectory()), INDEX)
                extra[INDEX].write_text(listing)
            leased = one_phone(
                self._lab, subject, self._chip.id, self._status,
                rather_not=[compiled_on], mirror=fetched.with_files(extra),
            )  # fmt: skip
            solo = stack.enter_context(leased)
            for cold in colds:
                where = {"phone": solo.unit.id, "twin": solo.unit.id != compiled_on}
                self._mark(cold, self._proof(solo, cold).model_copy(update=where))

    def _proof(self, solo: OnePhone, cold: _Cold) -> Proof:
        try:
            with solo.attempt(DOWNLOADED) as (app, _):
                if not (asked := solo.last.attempt.installed.mirrored):
                    raise Unsupported("the app cannot be made to download from this computer")
                app.stop()
                picture = app.generate(app.request(cold.tier))
                early = solo.last.attempt.installed.seen.in_download
                picture = replace(picture, graphs=(*early, *picture.graphs))
        except FarmError as error:
            return _not_proved(error)
        skipped = [file.path for file in cold.record.files if file.path not in asked]
        graphs, budget = self._matrix.model.graphs, self._chip.budgets.first_image
        proof = judge_proof(cold.picture, picture, skipped, graphs, budget)
        if proof.result == "proved" and cold.doubt:
            return proof.model_copy(update={"result": "unproved", "reason": cold.doubt})
        return proof

    def _mark(self, cold: _Cold, proof: Proof) -> None:
        facts = {"cold_pixels": _pixels(cold.picture), "cold_seconds": cold.picture.seconds}
        self._save(cold.record.model_copy(update={"proof": proof.model_copy(update=facts)}))

    def _save(self, record: CollectedTier) -> None:
        self._records[record.tier] = record
        tiers = tuple(self._records.values())
        Manifest(chip=self._chip.id, platform=self._chip.platform, tiers=tiers).save(self._output)


def _listing(fetched: FetchedModel, assets: Sequence[Asset]) -> str:
    """The source's own `files.json` with the new files in it; empty if it has none."""
    new = {a.path: {"path": a.path, "size": a.bytes, "sha256": a.sha256} for a in assets}
    try:
        rows = json.loads(fetched.files[INDEX].place.read_bytes())
        return json.dumps([*(row for row in rows if row["path"] not in new), *new.values()])
    except (ValueError, LookupError, TypeError):
        return ""


def _judge(expect: Expect, attempt: Attempt, picture: Picture) -> str:
    """With no golden or no evidence of the NPU, the graphs are still collected, but not proved.

    Returns what is wrong with the golden, if anything.
    """
    with suppress(Unsupported):
        expect.npu_ran(picture.request.tier)
    found = ImageJudge(attempt).check(picture, use_golden=True)
    fail_if_any([each for each in found if not cause_of(each.cause).golden])
    return "; ".join(each.message for each in found)


def judge_proof(
    cold: Picture,
    picture: Picture,
    skipped: Sequence[str],
    graphs: Sequence[str],
    budget: float | None,
) -> Proof:
    """`picture` is a fresh install's first. `skipped` are the files that it did not download."""
    compiled = [graph.name for graph in picture.graphs if graph.action == "compiled"]
    restored = {graph.name for graph in picture.graphs if graph.action == "restored"}
    if skipped:
        proof = Proof(result="failed", reason=f"the app did not download {some(skipped)}")
    elif compiled:
        proof = Proof(result="failed", reason=f"the app compiled {some(compiled)} again")
    elif not picture.identical_to(cold):
        proof = Proof(result="failed", reason="the picture is not the one of the cold run")
    elif restored and restored >= set(graphs):
        proof = Proof(result="proved")
    # An app that does not name its graphs shows a compile only by its time.
    elif not budget or budget >= cold.seconds or picture.paused:
        reason = (
            "nothing shows that the app did not compile: it does not report every graph, "
            "and `budgets.first_image` is not set below the cold run's time"
        )
        proof = Proof(result="unproved", reason=reason)
    elif picture.seconds > budget:
        proof = Proof(result="failed", reason="the first image was over its budget")
    else:
        proof = Proof(result="proved", reason="by the first image's time")
    return proof.model_copy(update={"pixels": _pixels(picture), "seconds": picture.seconds})


def _not_proved(error: FarmError) -> Proof:
    reason = f"{error.cause}: {error.message}"
    return Proof(result="failed" if isinstance(error, AppFailure) else "unproved", reason=reason)


def _pixels(picture: Picture) -> str:
    try:
        return hashlib.sha256(decode.decode(picture.data).tobytes()).hexdigest()
    except decode.BadImage:
        return ""
