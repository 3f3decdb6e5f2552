import pytest

from farm.judge.spread import follows
from farm.report.results import CellRecord

OUTCOMES = {"+": "passed", "-": "failed", "?": "not-tested"}


def cells(text):
    """Each word is an outcome, then chip, phone, tier and steps: `-A1s6`."""
    return [
        CellRecord(
            test=word,
            outcome=OUTCOMES[word[0]],
            causes=[] if word[0] == "+" else ["flat-image"],
            chip=word[1],
            phone=word[1:3],
            tier=word[3],
            row=word[3:],
            check="images",
        )
        for word in text.split()
    ]


@pytest.mark.parametrize(
    ("results", "pattern", "words"),
    [
        ("-A1s6 -B1s6 ?C1s6", "build", "fails on A and B"),
        ("-A1s6 -B1s6 +A1s7 +B1s7 +A1t6", "build", "fails on A and B"),
        ("-A1s6 -B1s6 +C1s6", "chip", "fails on A and B, and C passed."),
        ("-A1s6 +B1s6", "chip", "it may be that phone"),
        ("-A1s6 +A1t6 +B1s6", "chip", "on s only"),
        ("-A1s6 -B1s6 +A1t6 +B1t6", "tier", "fails on s, and t passed"),
        ("-A1s6 +A2s6 +B1s6", "phone", "A1: its twin A2 passed"),
        ("-A1s6 -A1s7 +A2s8", "phone", "twin A2"),
        ("-A1s6 +A2s7", "undecided", "the chip or the phone"),
        ("-A1s6 -A2s7", "undecided", "the build or the chip"),
        ("-A1s6 ?B1s6 +C1s7", "undecided", "no chip but A"),
    ],
)
def test_what_a_failure_follows(results, pattern, words):
    (spread,) = follows(cells(results))
    assert (spread.cause, spread.follows) == ("flat-image", pattern)
    assert words in spread.text


def test_preflight_follows_the_build():
    failure = CellRecord(test="t", outcome="failed", causes=["table-dtype"])
    assert [spread.follows for spread in follows([failure, *cells("+A1s6")])] == ["build"]


def test_a_pass_on_a_kept_download_does_not_clear_the_build():
    fresh, kept = cells("-A1s6 +B1s6")
    kept.reused = True
    assert follows([fresh, kept])[0].follows == "undecided"
