import hashlib
import random
import time

import pytest

from farm.android import files
from farm.android.phone import DeniedFile, MissingFile
from farm.errors import FarmFault, InputError

NAMES = ["plain", 'it\'s a "file"', "$(echo x)", "two\nlines", "🦊 狐狸", "a,644", "-rf", "b\\n"]


@pytest.mark.parametrize("size", [0, 1, 65536, 65537, 3_000_000])
def test_a_file_comes_back_as_it_went(phone, folder, tmp_path, size):
    data = random.Random(size).randbytes(size)
    (tmp_path / "source").write_bytes(data)
    phone.push(tmp_path / "source", f"{folder}/new/file")
    phone.pull(f"{folder}/new/file", tmp_path / "new/copy")
    assert (tmp_path / "new/copy").read_bytes() == phone.read(f"{folder}/new/file") == data


def test_awkward_names_are_listed_and_hashed(phone, folder):
    contents = {f"{folder}/sub/{name}": name.encode() for name in NAMES}
    for path, data in contents.items():
        phone.push(data, path)
    listed = files.list_files(phone, f"{folder}/")
    assert {file.path: file.bytes for file in listed} == {p: len(d) for p, d in contents.items()}
    assert all(abs(file.mtime - time.time()) < 300 for file in listed)
    assert files.listdir(phone, f"{folder}/sub") == sorted(NAMES)
    assert files.listdir(phone, folder) == ["sub"]
    assert files.sha256(phone, contents, 30) == {
        path: hashlib.sha256(data).hexdigest() for path, data in contents.items()
    }


def test_more_paths_than_fit_in_one_command_are_hashed(phone, folder):
    path = f"{folder}/{'n' * 200}"
    phone.push(b"", path)
    assert files.sha256(phone, [path] * 400, 30) == {path: hashlib.sha256().hexdigest()}
    assert files.sha256(phone, [], 30) == {}


def test_a_missing_file_is_an_error_and_spoils_nothing(phone, folder, tmp_path):
    (tmp_path / "kept").write_text("before")
    with pytest.raises(FileNotFoundError, match=f"{phone.serial}.*{folder}"):
        phone.pull(folder, tmp_path / "kept")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["before"]
    with pytest.raises(MissingFile):
        files.sha256(phone, [folder], 30)
    assert files.presence(phone, folder) == "absent"
    assert files.list_files(phone, folder) == files.listdir(phone, folder) == []


def test_pushing_a_missing_file_is_an_input_error(phone, folder, tmp_path):
    with pytest.raises(InputError, match="gone: No such file"):
        phone.push(tmp_path / "gone", folder)


def test_a_folder_cannot_be_pulled(phone):
    with pytest.raises(FarmFault, match="Is a directory"):
        phone.read("/data/local/tmp")


def test_a_pull_into_an_unusable_folder_is_the_farms_fault(phone, folder, tmp_path):
    phone.push(b"x", folder)
    (tmp_path / "file").touch()
    with pytest.raises(FarmFault, match="cannot save"):
        phone.pull(folder, tmp_path / "file/copy")


def test_denied_is_not_absent(bench, phone):
    denied = bench.denied_folder()
    assert files.presence(phone, f"{denied}/app/file") == "denied"
    for attempt in (
        lambda: files.list_files(phone, denied),
        lambda: files.listdir(phone, denied),
        lambda: phone.read(f"{denied}/file"),
        lambda: phone.push(bytes(8 << 20), f"{denied}/file"),
        lambda: files.mkdir(phone, f"{denied}/folder"),
    ):
        with pytest.raises(DeniedFile):
            attempt()
    assert files.scan(phone, denied) == ([], [denied])


def test_remove_takes_the_named_folder_only(phone, folder):
    phone.push(b"x", f"{folder}/a b/deep/file")
    phone.push(b"x", f"{folder}/a")
    files.remove(phone, f"{folder}/a b")
    files.remove(phone, f"{folder}/a b")
    assert files.listdir(phone, folder) == ["a"]


@pytest.mark.parametrize("path", ["", "/sdcard", "/sdcard/Download/", "/sdcard/Download/x/.."])
def test_remove_refuses_what_is_not_the_apps(phone, path):
    phone.push(b"mine", "/sdcard/Download/letter")
    with pytest.raises(InputError, match="nothing was removed"):
        files.remove(phone, path)
    assert phone.read("/sdcard/Download/letter") == b"mine"


def test_what_cannot_be_removed_is_a_leftover(bench, phone, folder):
    phone.push(b"x", f"{folder}/file")
    bench.protect(folder)
    with pytest.raises(FarmFault, match="still there") as caught:
        files.remove(phone, f"{folder}/file")
    assert caught.value.cause == "leftover"


def test_rename_replaces_a_file_and_moves_a_folder_once(phone, folder):
    phone.push(b"new", f"{folder}/a/one")
    phone.push(b"old", f"{folder}/a/two")
    files.rename(phone, f"{folder}/a/one", f"{folder}/a/two")
    files.rename(phone, f"{folder}/a", f"{folder}/b")
    with pytest.raises(MissingFile):
        files.rename(phone, f"{folder}/a", f"{folder}/c")
    assert phone.run(["ls", f"{folder}/b"]).stdout == "two\n"
    assert phone.run(["cat", f"{folder}/b/two", f"{folder}/b/two"]).stdout == "newnew"
