"""A results folder with every kind of cell and evidence that the page can show."""

import io

from PIL import Image
from support.summaries import (
    HOSTILE,
    T0,
    build,
    cell,
    failed_image,
    image,
    node,
    png,
    save,
    summary,
)

from farm.report.write import write_reports
from farm.results.migrate import with_ledger
from farm.results.summary import (
    BuildPoint,
    BuildSeries,
    EarlierAttempt,
    FindingRecord,
    PixelChange,
    Sample,
    Since,
    StepRecord,
    TimingRecord,
    TraceFault,
    TracePoint,
    TraceRecord,
    Trend,
)

OPTIONS = ["--matrix=my lab/it's.yaml", "--apk=/builds/app.apk"]
APPROVE = "farm golden approve results --chip 9500"
DECIDING = "E neuron  : <b>no kernel for CONV_2D</b>"


LIMITED = FindingRecord(cause="rate-limited", message="429", tiers=["large"])


def every_state(folder):
    golden = save(folder, "golden.png", png("red"))
    good = {"golden_copy": golden, "strength": "exact", "metrics": {"rounding": 0}}
    same = image(actual=save(folder, "same.png", png("red")), **good)
    drifted = image(
        actual=save(folder, "drifted.png", png("#f01010")),
        sha256="d" * 64,
        verdict="drift",
        **good | {"strength": "loose", "metrics": {"psnr": 24.1, "rounding": 15.7}},
        why_loose="its firmware is not the pin's",
    )
    tall = image(tier="large", actual=save(folder, "tall.png", png("blue", (48, 64))), seed=8)
    cut = EarlierAttempt(
        phone="9400-b", cause="phone-lost", message="the cable", start=T0 - 9, seconds=4
    )
    blank = {
        "screenshot": save(folder, "blank.png", png("black")),
        "logcat": save(folder, "e", b""),
    }
    cells = [
        cell("9500", "failed", cause="different-image", tier="small", **_evidence(folder)),
        cell("9400", images=[same], attempts=[cut], tier="small"),
        cell("9400plus", images=[drifted], tier="small"),
        cell("8400", "not-tested", tier="small"),
        cell("8350", "failed", cause="native-crash", excused="known until May", files=blank),
        cell("8300", "skipped", tier="small"),
        cell("9400", row="test_large", images=[tall]),
        cell("9400plus", row="test_large", images=[tall]),
        *(cell("9400", row=f"test_more[{number}]") for number in range(40)),
        cell(None, row=HOSTILE),
        cell(None, "not-tested", "test_sources", "rate-limited", findings=[LIMITED]),
    ]
    points = [
        BuildPoint(build=build(code), started=code, seconds=code - 95, peak_pss_mb=code * 20)
        for code in (102, 103, 104)
    ]
    trend = Trend(
        since={node("9500"): Since(first_bad=build(104), last_good=build(103))},
        flaky=[node("9400plus")],
        pixels=[
            PixelChange(test=node("9400plus"), chip="9400plus", sha256="d" * 64, since=build(103))
        ],
        series=[
            BuildSeries(chip=chip, tier="small", steps=8, points=points)
            for chip in ("9500", "9400")
        ],
    )
    run = summary(cells, options=OPTIONS, trend=trend, tiers=["small", "large"])
    write_reports(with_ledger(run), folder)
    return folder


def _evidence(folder):
    lines = [f"I app     : line {number}" for number in range(400)]
    lines[200] = DECIDING
    screen = io.BytesIO()
    Image.linear_gradient("L").resize((90, 200)).save(screen, "PNG")
    download = StepRecord(name="download", kind="download", start=T0, seconds=1.5)
    judged = failed_image(
        folder,
        verdict="different",
        sha256="f" * 64,
        metrics={"psnr": 11.5, "likeness": 0.2, "cast": 3},
        limits={"likeness": 0.65},
        strength="loose",
    )
    points = [
        TracePoint(name="out", step=step, graph=graph, error=0.9 if step > 1 else 0.001, limit=0.05)
        for step in range(4)
        for graph in ("dit0", "dit1")
    ]
    first = TraceFault(
        name="out", kind="error", step=2, graph="dit0", message="First wrong: `out`."
    )
    trace = TraceRecord(
        **judged.model_dump(include={"prompt", "seed", "tier", "steps", "sha256"}),
        actual=save(folder, "trace.npz", b"PK\0"),
        first=first,
        reference="the golden's trace",
        points=[*points, TracePoint(name="image", graph="vae")],
    )
    return {
        "message": HOSTILE,
        "findings": [
            FindingRecord(
                cause="different-image",
                message=HOSTILE,
                fix=f"Run `{APPROVE}`. {HOSTILE}",
                lines=[DECIDING],
            )
        ],
        "images": [judged],
        "traces": [trace],
        "files": {
            "logcat": save(folder, "log #1.txt", "\n".join(lines).encode() + b"\xff"),
            "screenshot": save(folder, "screen.png", screen.getvalue()),
            "video": save(folder, "screen.mp4", b"\0"),
        },
        "facts": {"boot id": HOSTILE},
        "steps": [StepRecord(name="fresh install", start=T0, seconds=2, steps=[download])],
        "samples": [Sample(time=T0 + n, available_mb=6000 - 400 * n, skin_c=30) for n in range(6)],
        "timing": TimingRecord(tier="small", steps=8, kind="warm", host=[1, 2], app=[1, None]),
        "peak_pss_mb": 2080,
        "peak_dma_mb": 512,
    }
