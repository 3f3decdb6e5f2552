import json
from typing import Literal

import pytest
from pydantic import BaseModel

from farm.errors import InputError
from farm.storage import NewerFormat, read_versioned


class Note(BaseModel):
    format: Literal[3] = 3
    words: list[str]


MIGRATIONS = {
    1: lambda old: {"text": old["title"] + " " + old["body"]},
    2: lambda old: {"words": old["text"].split()},
}


def read(tmp_path, data):
    path = tmp_path / "note.json"
    path.write_bytes(data)
    try:
        return read_versioned(path, Note, what="a note", fix="Write it.", migrations=MIGRATIONS)
    finally:
        assert path.read_bytes() == data


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "stored",
    [
        {"format": 1, "title": "a", "body": "貓"},
        {"format": 2, "text": "a 貓"},
        {"format": 3, "words": ["a", "貓"]},
    ],
)
def test_every_older_format_opens_as_todays(tmp_path, stored, encoding):
    data = json.dumps(stored, ensure_ascii=False).encode(encoding)
    assert read(tmp_path, data) == Note(words=["a", "貓"])


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with pytest.raises(NewerFormat, match=r"has format 4, .* format 3\.\n.*Upgrade"):
        read(tmp_path, b'{"format": 4}')


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b'{"format": 3, "wo', "is not JSON"),
        (b"[]", "is not a note: top level"),
        (b'{"format": 3, "words": [1]}', "is not a note: words.0"),
        (b'{"format": 1}', "does not fit format 1"),
        (b'{"format": 0, "words": []}', "is not a note: format"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
)
def test_a_damaged_file_is_named_with_its_fault(tmp_path, data, said):
    with pytest.raises(InputError, match=f"note.json .*{said}") as caught:
        read(tmp_path, data)
    assert not isinstance(caught.value, NewerFormat)
