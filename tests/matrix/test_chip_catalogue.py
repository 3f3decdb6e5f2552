import pytest
from support.matrices import CHIPS, edited, load

from farm.android.props import Identity
from farm.errors import InputError
from farm.matrix.chips import candidates, chip_id, describe, match_chip


@pytest.mark.parametrize(
    ("name", "id_"),
    [
        ("MediaTek Dimensity 9400+", "9400plus"),
        ("天璣 9400e", "9400e"),
        ("9400_plus", "9400plus"),
        ("骁龙 8 Gen 3", "8gen3"),
        ("Snapdragon 8 Elite", "8elite"),
        ("MT6991", "mt6991"),
    ],
)
def test_ids(name, id_):
    assert chip_id(name) == chip_id(id_) == id_


def test_marketing_numbers_do_not_choose_the_platform():
    assert candidates("MT6991") == ["9400", "9400plus", "9500s"]
    assert "9400e" in candidates("mt6989")
    assert candidates("mt9999") == []


@pytest.mark.parametrize(
    ("identity", "words"),
    [
        (Identity("mt6991", "MT6991"), "Dimensity 9400, 9400+ or 9500s (mt6991)"),
        (Identity("mt6991", part_name="MT6991Z/TCZA", model="PKC110"), "Dimensity 9400+ (mt6991)"),
        (Identity("mt8799", "MT8799"), "Dimensity 9400+ (mt6991)"),
        (Identity("mt6897", "MT8792"), "Dimensity 8300 or 8350 (mt6897)"),
        (Identity(soc_model="MT6993(ENG)"), "Dimensity 9500 (mt6993)"),
        (Identity(soc_model="SM8750P"), "Snapdragon 8 Elite (sun)"),
        (Identity("mt6995", "MT6993"), "unknown chip (mt6995)"),
    ],
)
def test_a_name_is_never_guessed(identity, words):
    assert describe(identity) == words


def test_a_matrix_extends_the_catalogue(tmp_path):
    matrix = load(tmp_path, edited(CHIPS, "chips: {9600: {platform: mt6995}}\n"))
    assert describe(Identity("mt6995"), matrix) == "9600 (mt6995)"
    assert match_chip(matrix, Identity("mt6995"), "A").id == "9600"


def test_a_lone_entry_selects_by_platform(tmp_path):
    matrix = load(tmp_path, edited(CHIPS, "chips: 9400\n"))
    assert match_chip(matrix, Identity("mt6991", "MT8799"), "A").id == "9400"
    assert match_chip(matrix, Identity("mt6993"), "A") is None


def test_narrowing(tmp_path):
    chips = "chips:\n  9400: {models: mt6991}\n  9400+: {bins: MT8799Z/TNZB, serials: 007}\n"
    matrix = load(tmp_path, edited(CHIPS, chips))
    assert match_chip(matrix, Identity("mt6991", "MT6991Z/CZB"), "A").id == "9400"
    assert match_chip(matrix, Identity("mt6991", part_name="MT8799Z/TNZB"), "A").id == "9400plus"
    assert match_chip(matrix, Identity("mt6991", serialno="007"), "wifi:5555").id == "9400plus"
    assert match_chip(matrix, Identity("mt6991", "MT8799"), "A") is None
    with pytest.raises(InputError, match=r"(?s)007 .* 9400 and 9400plus.*Narrow"):
        match_chip(matrix, Identity("mt6991", "MT6991"), "007")
