import pytest

from farm.report.spread import spread
from farm.results.summary import CellRecord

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
            row=f"image[{word[3:]}]",
            check="images",
        )
        for word in text.split()
    ]


def of(run):
    return spread([cell for cell in run if cell.outcome == "failed"], run)


@pytest.mark.parametrize(
    ("results", "pattern", "words"),
    [
        ("-A1s6 -B1s6 ?C1s6", "build", "on the build. Not tested: C."),
        ("-A1s6 -B1s6 +A1s7 +B1s7 +A1t6", "build", "on A and B, only with `6`."),
        ("-A1s6 -B1s6 +C1s6", "chip", "on A and B. C passed the same tests"),
        ("-A1s6 +B1s6", "chip", "or on the one phone"),
        ("-A1s6 +A1t6 +B1s6", "chip", "Tier t passed too"),
        ("-A1s6 -B1s6 +A1t6 +B1t6", "tier", "Tier s on A and B. t passed"),
        ("-A1s6 -A1t6 -B1s6 -B1t6", "build", "On A and B."),
        ("-A1s6 +A2s6 +B1s6", "phone", "A2 has the same chip and passed"),
        ("-A1s6 -A1s7 +A2s8", "phone", "on the phone A1"),
        ("-A1s6 +A2s7", "undecided", "the chip or the phone"),
        ("-A1s6 -A2s7", "undecided", "the build or the chip"),
        ("-A1s6 ?B1s6 +C1s7", "undecided", "No other chip can be compared"),
    ],
)
def test_what_a_failure_depends_on(results, pattern, words):
    found = of(cells(results))
    assert found.follows == pattern
    assert words in f"{found.where} {found.where_not}"


def test_preflight_depends_on_the_build():
    failure = CellRecord(test="t", outcome="failed", causes=["table-dtype"])
    assert of([failure, *cells("+A1s6")]).follows == "build"


def test_a_pass_on_a_kept_download_does_not_clear_the_build():
    fresh, kept = cells("-A1s6 +B1s6")
    kept.reused = True
    assert of([fresh, kept]).follows == "undecided"


def test_a_fault_of_one_check_or_parameter_names_it():
    cold, warm = cells("-A1s6 +A1s7")
    cold.check = "cold"
    assert of([cold, warm]).where == "Tier s on A, only in the `cold` check, only with `6`."
