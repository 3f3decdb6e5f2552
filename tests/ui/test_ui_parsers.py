import csv
import json
import re
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from farm.android.hierarchy import Box, Node, parse_hierarchy
from farm.drivers.ui.choices import groups_in
from farm.drivers.ui.describe import inventory, selector_for, spell
from farm.drivers.ui.progress import parse_bar, parse_progress
from farm.drivers.ui.screen import _moved
from farm.drivers.ui.select import control_of, find
from farm.errors import FarmFault, InputError
from farm.facts import Progress
from farm.matrix.load import load_matrix
from farm.matrix.ui import Selector

ROOT = Path(__file__).parents[2]
CAPTURES = ROOT.parent / "shared/captures"
QUICK = settings(derandomize=True, max_examples=80, deadline=None, database=None)


def pieces(*words):
    return st.lists(st.sampled_from(words) | st.text(max_size=2), max_size=12).map("".join)


@pytest.mark.skipif(not CAPTURES.is_dir(), reason="the shared captures are not beside this repo")
def test_a_real_hierarchy_parses_to_its_answer():
    """The other two captures are of `uiautomator dump`, which the farm never runs."""
    name = "uiautomator-hierarchy.txt"
    with (CAPTURES / "INDEX.tsv").open(encoding="utf-8") as index:
        rows = csv.DictReader(index, delimiter="\t", quoting=csv.QUOTE_NONE)
        (answer,) = [json.loads(row["expected_json"]) for row in rows if row["file"] == name]
    nodes = parse_hierarchy((CAPTURES / name).read_text(encoding="utf-8"))
    boxes = {text: find((Selector(text=text),), nodes).box for text in answer["bounds"]}
    bounds = {text: "[{},{}][{},{}]".format(*box) for text, box in boxes.items()}
    assert {"nodes": len(nodes), "bounds": bounds} == answer


def test_a_compose_button_passes_its_state_to_its_text():
    title, _, text = parse_hierarchy(
        '<hierarchy><node text="Go" bounds="[0,0][9,9]"/><node clickable="true" enabled="false">'
        '<node text="GO" enabled="true" bounds="[0,9][9,19]"/></node></hierarchy>'
    )
    assert find((Selector(text="go"),), [title, text]) is text
    assert not text.enabled and title.window != text.window


def test_a_label_names_the_slider_below_it_and_not_the_one_above():
    above, below = (Node(kind="a.SeekBar", box=Box(0, top, 99, top + 48)) for top in (0, 72))
    label = Node("Steps: 8", box=Box(0, 48, 40, 68))
    assert control_of(label, [above, label, below], lambda node: node.slides) is below
    assert control_of(label, [above, label], lambda node: node.slides) is None


def view(top, words="", inside="", left=0, more=""):
    edges = f"[{left},{top}][{left + 100},{top + (80 if inside else 40)}]"
    return f'<node class="a.View" text="{words}" bounds="{edges}" {more}>{inside}</node>'


def page(*views):
    return parse_hierarchy(f'<h><node bounds="[0,0][400,900]">{"".join(views)}</node></h>')


@pytest.mark.parametrize(
    ("selector", "top"),
    [
        ("{text: Get, row: B}", 140),
        ("{text: Get, row: C}", None),
        ("{text: Get, row: D}", 340),
        ("{text: Get, beside: B}", None),
        ("{text: Get, beside: size}", 40),
        ("{text: Get, below: C}", 340),
        ("{text: Get, below: {text: size, nth: -1}}", None),
        ("{text: Get, nth: -1}", 340),
        ("{text: Get, nth: -4}", None),
        ("{text: Get, row: absent}", None),
    ],
)
def test_a_selector_finds_its_own_rows_button_or_none(selector, top):
    def card(place, name):
        button = view(place + 40, "Get", left=200) if name != "C" else ""
        return view(place, inside=view(place, name) + view(place + 40, "size") + button)

    nodes = page(view(0, inside="".join(map(card, (0, 100, 200, 300), "ABCD"))))
    found = find((Selector.model_validate(yaml.safe_load(selector)),), nodes)
    assert (found and found.box.top) == top


def test_buttons_are_grouped_by_the_labels_between_them():
    def chip(top, words):
        return view(top, inside=view(top, words), more='checkable="true"')

    radio = view(400, more='checkable="true" checked="true"') + view(400, "8 steps", left=100)
    nodes = page(chip(0, "CPU"), chip(100, "GPU"), view(200, "Steps"), chip(300, "4 steps"), radio)
    groups = [[(each.words, each.node.chosen) for each in group] for group in groups_in(nodes)]
    assert groups == [[("CPU", False), ("GPU", False)], [("4 steps", False), ("8 steps", True)]]


def test_a_moving_bar_is_progress_and_not_a_list_that_scrolls():
    def screen(value, top=0):
        bar = Node(f"{value}.0", kind="a.ProgressBar", box=Box(0, top, 9, top + 9))
        return [bar, Node(f"{value} s", box=Box(0, top + 9, value, top + 19))]

    assert not _moved(screen(45), screen(46)) and _moved(screen(45), screen(45, top=5))
    assert parse_bar("45.0", None) == parse_bar("0.45", None) == parse_progress("45%")
    assert (parse_bar("1.0", None).done, parse_bar("1.0", parse_bar("0.9", None)).done) == (1, 100)


@pytest.mark.parametrize(
    ("text", "whole", "event"),
    [
        ("已下载 512 MB／8.0 GB (6%)", 5, Progress(512 * 10**6, 8 * 10**9)),
        ("1,5 / 2 GiB, 18.8 MB/s", 0, Progress(3 << 29, 2 << 30)),
        ("1,024 of 2,048 kB", 0, Progress(1_024_000, 2_048_000)),
        ("File 2/9: 45%", 1000, Progress(450, 1000)),
        ("Step 3 of 12 to go", 0, Progress(3, 12)),
        ("0/0", 0, None),
        ("Compiling", 0, None),
    ],
)
def test_progress(text, whole, event):
    reading = parse_progress(text)
    assert (reading and reading.event(whole)) == event


@QUICK
@given(pieces("0", "12", "9" * 30, ".", ",", "/", " of ", "%", " GB", "b", "٣"))
def test_any_text_is_progress_or_none(text):
    reading = parse_progress(text)
    assert reading is None or reading.event(10).done >= 0


@QUICK
@given(pieces("<node>", "</node>", '<node bounds="[1,2]', '[3,4]"/>', "<hierarchy>", "&#0;"))
def test_any_text_is_a_hierarchy_or_our_error(text):
    with suppress(FarmFault):
        assert all(len(node.box) == 4 for node in parse_hierarchy(text))


WORDS = st.sampled_from(["", " ", "OK", "ok", "null", "a: b", '"#"', "猫..", "1\n2"])
KINDS = st.sampled_from(["a.Button", "a.EditText", "a.SeekBar"])


@QUICK
@given(
    st.lists(
        st.builds(Node, WORDS, WORDS, WORDS, WORDS, KINDS, box=st.just(Box(0, 0, 9, 9))), max_size=6
    )
)
def test_every_listed_selector_finds_its_own_node_once_pasted(nodes):
    for _, node in inventory(nodes):
        pasted = yaml.safe_load(spell((selector_for(node, nodes),)))
        assert find((Selector.model_validate(pasted),), nodes) is node


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("- tap: Generate", "- tpa: Generate", "Did you mean tap"),
        ("- tap: Generate", "- tap Generate", "is not a step"),
        ("- tap: Generate", "- {tap: Generate, wait: Save}", "one verb"),
        ("- tap: Generate", "- {wait: Generate, optional: true}", "takes no `optional`"),
        ("- tap: Generate", "- type: hello", "needs `into`"),
        ("- tap: Generate", "- tap: {nth: 2}", "selects nothing"),
        ("- tap: Generate", "- tap: {regex: '('}", "not a regular expression"),
        ("- tap: Generate", "- tap: {id: a, nth: 0}", "there is no match 0"),
        ("- tap: Generate", "- call: my_step", "is not a function"),
        ("- tap: Generate", "- {slide: A, to: 3, range: 3}", "this has 1 values"),
        ('to: "{steps}"', "to: many", "is not a number"),
        ("generate:", "generate:\n      - tap: '{promt}'", "Did you mean prompt"),
        ("download:", "download:\n      - read: Hello", "none elsewhere"),
    ],
)
def test_a_mistake_in_the_steps_is_given_its_line(tmp_path, old, new, words):
    text = (ROOT / "demo/ui_matrix.yaml").read_text(encoding="utf-8")
    (tmp_path / "m.yaml").write_text(text.replace(old, new), encoding="utf-8")
    line = text[: text.index(old)].count("\n") + 1
    with pytest.raises(InputError, match=f"(?s)m.yaml:{line}: .*{re.escape(words)}"):
        load_matrix(tmp_path / "m.yaml")


def test_the_manuals_example_is_the_demos_matrix():
    manual = (ROOT / "docs/ui.md").read_text(encoding="utf-8")
    example = re.search(r"```yaml\napp:\n(.*?)```", manual, re.DOTALL)[1]
    assert "generate:" in example
    demo = (ROOT / "demo/ui_matrix.yaml").read_text(encoding="utf-8")
    assert example in demo
    assert re.search(r"```yaml\n(    assets:.*?)```", manual, re.DOTALL)[1] in demo
