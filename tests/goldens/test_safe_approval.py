"""Approval happens whole, loses nothing that is in use, and knows requests and models apart."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.golden_project import BGR, CAT, CAT_DRIFTED, DOG, FLAT
from support.pictures import encode

from farm.goldens import check
from farm.goldens.golden import BadGolden
from farm.goldens.store import JOURNAL
from farm.matrix.cells import ImageRequest, InputFile
from farm.model.lock import read_lock
from farm.results.summary import TraceFault, TraceRecord

FILES = ["unet.bin", "vae.bin", "README.md", "docs/a.png", "docs/b.txt", "lora/ink.bin"]


class Killed(BaseException):
    pass


def test_a_kill_at_any_write_or_removal_leaves_all_of_an_approval_or_none(project, monkeypatch):
    def state():
        return {(g.provenance.for_chip, g.provenance.pin, g.read()[0]) for g in project.goldens()}

    project.configure(top={"pin_goldens": True})
    project.run(("9400", CAT), ("8400", CAT_DRIFTED))
    project.golden("approve")
    shutil.copytree("golden", "before")
    before = state()
    project.run(("9400", DOG), ("8400", DOG))
    project.golden("approve")
    after, files, seen = state(), project.files(), []
    for step in range(100):
        shutil.rmtree("golden")
        shutil.copytree("before", "golden")
        calls = iter(range(1000))

        def dying(real, calls=calls, step=step):
            def call(path, *args, **kwargs):
                changes = "golden" in path.parts and path.exists()
                if changes and next(calls) == step:
                    raise Killed
                return real(path, *args, **kwargs)

            return call

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", dying(Path.replace))
            patch.setattr(Path, "unlink", dying(Path.unlink))
            try:
                project.golden("approve")
                break
            except Killed:
                seen.append(state())
        if step % 4 == 0:
            project.golden("approve")
            assert project.files() == files
    assert len(seen) > 8 and before != after
    assert seen == [before] * seen.count(before) + [after] * seen.count(after)
    assert before in seen and after in seen


def test_a_journal_can_name_only_goldens(approved):
    Path("golden", JOURNAL).write_text(json.dumps({"format": 1, "remove": ["../app.apk"]}))
    assert "is not a golden's record" in approved.golden("approve", code=4)
    assert Path("app.apk").exists()


@pytest.mark.parametrize("other", ["9400", "8400"])
def test_a_golden_that_the_run_matched_stays(approved, other):
    approved.run((other, CAT), ("9400", DOG))
    assert f"an image from {other} in this run matched it" in approved.golden("approve")
    assert approved.run((other, CAT), ("9400", DOG)) == [None, None]


def test_the_report_holds_the_golden_that_was_compared(approved, monkeypatch):
    (golden,), real = approved.goldens(), check.assess

    def replaced_meanwhile(*args):
        outcome = real(*args)
        golden.path.write_bytes(encode(BGR))
        return outcome

    approved.run(("8400", CAT_DRIFTED))
    assert (approved.results / approved.record.golden_copy).read_bytes() == encode(CAT)
    monkeypatch.setattr(check, "assess", replaced_meanwhile)
    assert approved.run(("8400", DOG)) == ["different-image"]
    assert (approved.results / approved.record.golden).read_bytes() == encode(CAT)
    assert approved.record.golden_sha256 == hashlib.sha256(encode(CAT)).hexdigest()


def test_options_and_the_content_of_inputs_have_goldens_of_their_own(approved):
    plain = approved.files()
    lora = {"options": {"lora": "ink"}, "inputs": {"mask": InputFile("a.png", b"one")}}
    assert approved.run(("9400", DOG), **lora) == ["no-golden"]
    approved.golden("approve")
    assert approved.files().items() > plain.items()
    assert approved.run(("9400", CAT)) == [None]
    for name, data, cause in [("renamed.png", b"one", None), ("a.png", b"two", "no-golden")]:
        inputs = {"mask": InputFile(name, data)}
        assert approved.run(("9400", DOG), **lora | {"inputs": inputs}) == [cause]
    assert "0 removed" in approved.golden("prune") and "1 custom" in approved.golden("list")


def test_a_golden_of_the_matrixs_options_is_pruned_when_they_change(project):
    def configure(lora):
        project.configure(model={"prompts": [{"text": "a", "seed": 7, "options": {"lora": lora}}]})

    configure("ink")
    project.run(("9400", CAT), options={"lora": "ink"})
    project.golden("approve")
    assert "1 ok" in project.golden("list")
    configure("oil")
    assert "1 removed" in project.golden("prune")


def lock(project, optional, changed=(), files=FILES):
    assets = [
        {"path": p, "bytes": 1, "sha256": hashlib.sha256(f"{p}{p in changed}".encode()).hexdigest()}
        for p in files
    ]
    Path("assets.lock.json").write_text(json.dumps({"format": 1, "assets": assets}))
    project.configure(model={"lock": "assets.lock.json", "optional": optional})
    return read_lock(project.matrix).model_hash


@pytest.mark.parametrize(
    ("before", "after"),
    [([], ["*.md"]), (["*.md", "docs/*"], []), (["docs/*"], ["*.md", "lora/*"])],
)
def test_editing_optional_makes_no_golden_stale(project, before, after):
    old = lock(project, before)
    project.run(("9400", CAT), model=old)
    project.golden("approve")
    new = lock(project, after)
    assert new != old and "1 ok" in project.golden("list")
    assert project.run(("9400", DOG), ("9400", BGR), model=new) == [
        "different-image", "broken-image",
    ]  # fmt: skip
    assert "this is damage" in project.golden("approve", "--new-look", "--test=image1", code=1)
    assert project.run(("9400", DOG), model=lock(project, after, ["vae.bin"])) == ["stale-golden"]


def test_only_a_file_that_is_required_then_and_now_makes_a_new_model(project):
    project.run(("9400", CAT), model=lock(project, ["*.md"]))
    project.golden("approve")
    lock(project, ["docs/*"], changed=["README.md", "docs/a.png"])
    assert "1 ok" in project.golden("list")
    lock(project, ["*.md"], files=[*FILES, "refiner.bin"])
    assert "1 stale" in project.golden("list")


def test_force_takes_one_named_picture_but_never_a_flat_one(project):
    grain = np.random.default_rng(0).integers(0, 256, CAT.shape, np.uint8)
    project.run(("9400", FLAT), ("9400", grain))
    flat, unusual = (cell.images[0].sha256[:8] for cell in project.summary.cells)
    assert "needs --image" in project.golden("approve", "--force", code=4)
    project.golden("approve", "--force", "--image", flat, code=1)
    assert "1 new" in project.golden("approve", "--force", "--image", unusual)


def test_a_trace_is_stored_with_its_golden_and_leaves_with_it(approved):
    request = ImageRequest("a cat", 7, approved.matrix.model.tiers["small"], 12)

    def approve(image, data, *options, **fields):
        approved.run(("9400", image))
        (approved.results / "t.npz").write_bytes(data)
        digest = hashlib.sha256(data).hexdigest()
        named = {"prompt": "a cat", "seed": 7, "tier": "small", "steps": 12, "actual": "t.npz"}
        approved.summary.cells[0].traces = [TraceRecord(**named, sha256=digest, **fields)]
        approved.save()
        approved.golden("approve", *options)
        return (path := reference()) and path.read_bytes()

    def reference(model="m1"):
        setup = {"chip": "8400", "virtual": False, "model": model}
        return check.trace_reference(request, matrix=approved.matrix, **setup)

    fault = TraceFault(name="x", kind="error")
    assert approve(CAT, b"nan", sound=False, first=fault) is None
    approved.run(("9400", CAT))
    approved.golden("approve", "--pin")
    assert approve(CAT_DRIFTED, b"failed its pin", "--no-pin") is None
    (pin,) = [golden for golden in approved.goldens() if golden.provenance.pin]
    pin.provenance_file.unlink()
    assert approve(CAT, b"one") == b"one"
    assert approve(CAT, b"two") == approve(CAT, b"two", first=fault) == b"one"
    assert approve(CAT, b"two", "--new-look", first=fault) == b"two"
    assert approve(DOG, b"three", first=fault) == b"three"
    assert len(approved.files()) == 3 and reference("m2") is None
    reference().write_bytes(b"edited")
    with pytest.raises(BadGolden, match="has changed"):
        reference()
