from hypothesis import given, settings
from hypothesis import strategies as st

from farm.pool.tickets import Moment, Ticket, parse_claim, parse_moment

SEEDED = settings(derandomize=True, deadline=None, database=None)


def claim(holder):
    return Ticket(2, 10**8, "f" * 16, "a" * 12, 4194304, Moment("0badb007", 1e9 + 0.25), holder)


@SEEDED
@given(st.text() | st.text(min_size=120))
def test_any_holder_makes_a_safe_file_name_that_reads_back(holder):
    name = claim(holder).name
    assert len(name) <= 255 and "/" not in name and name.isascii()
    read = parse_claim(name)
    assert read == claim(read.holder) and read.holder.isprintable()


def test_a_holder_keeps_its_name():
    assert parse_claim(claim("小明 $(x) 'ci/12'").name).holder == "小明 $(x) 'ci/12'"


@SEEDED
@given(st.integers(0, 90), st.integers(0, 5), st.text(max_size=3))
def test_a_damaged_name_is_a_claim_or_nothing(at, cut, junk):
    name = claim("nightly on ci").name
    assert isinstance(parse_claim(name[:at] + junk + name[at + cut :]), Ticket | None)


@SEEDED
@given(st.sampled_from(["", "0badb007-1\n"]), st.text())
def test_any_text_is_a_moment_or_nothing(start, text):
    assert isinstance(parse_moment(start + text), Moment | None)


def test_time_across_a_reboot_counts_from_the_boot():
    now = parse_moment("0badb007-1c3e-4b1a-9d55-0123456789ab\n12.50 80.01\n")
    assert now.since(Moment("0badb007", 2.5)) == 10
    assert now.since(Moment("11111111", 9000)) == 12.5
