"""Fresh means fresh, and the farm does no harm."""

from support.runs import ONE_IMAGE, PACKAGE, Project, commands, phone_of

from farm.android import files, packages, settings
from farm.pool import consent, leases

PUSHED = "/sdcard/Download/FarmDemo"
STEPS = "9500 and offered and square-fp16"


def push_assets(phone, tmp_path):
    published = tmp_path / "build/published"
    for path in published.glob("tables/**/*.bin"):
        phone.push(path, f"{PUSHED}/{path.relative_to(published)}")


def test_pushed_assets_hide_missing_tables_until_the_fresh_install_removes_them(tmp_path):
    project = Project(tmp_path, "missing-tables")
    with project.phones("9500") as farm:
        phone = phone_of(farm)
        push_assets(phone, tmp_path)
        project.edit(app={"leftovers": []}).run("-k", STEPS).expect(0)

        run = project.edit(app={"leftovers": [PUSHED]}).run("-k", STEPS).expect(1)
        assert run.causes() == {"9500": {"missing-step-table"}}
        assert files.presence(phone, PUSHED) == "absent"


def test_a_leftover_that_cannot_be_removed_refuses_the_phone(tmp_path):
    project = Project(tmp_path, "missing-tables")
    with project.phones("9500") as farm:
        push_assets(phone_of(farm), tmp_path)
        farm.inject(farm.serials[0], "protect", path=f"{PUSHED}/tables/fp16/steps_7.bin")
        run = project.run("-k", "chip_9500").expect(75)
        assert run.causes("not-tested") == {"9500": {"leftover"}}
        assert {cell["outcome"] for cell in run.cells} == {"not-tested"}
        assert not commands(farm, "pm install")
        assert farm.serials[0] not in (run.results / "summary.json").read_text()


def test_a_persons_copy_is_wiped_only_with_consent_and_the_phone_is_left_as_found(project):
    with project.phones("9500") as farm:
        phone = phone_of(farm)
        packages.install(phone, [project.folder / "demo/app-103.apk"], timeout=30)
        farm.inject(farm.serials[0], "other-user", package=PACKAGE)
        awake = settings.get(phone, "global", "stay_on_while_plugged_in")
        run = project.run("-k", STEPS).expect(75)
        assert run.causes("not-tested") == {"9500": {"wipe-refused"}}
        assert packages.info(phone, PACKAGE).version_code == 103

        consent.enrol(phone)
        project.run("-k", STEPS).expect(0)
        assert packages.info(phone, PACKAGE).version_code == 104
        assert commands(farm, "settings put global stay_on_while_plugged_in")
        assert settings.get(phone, "global", "stay_on_while_plugged_in") == awake
        assert leases.holder(phone) is None
        assert not [push for push in commands(farm, "push") if push.text.endswith(".bin")]


def test_auto_backup_does_not_bring_an_earlier_download_back(project):
    with project.phones("9500"):
        project.run("-k", STEPS).expect(0)
        project.run("-k", "9500 and fresh").expect(0)


def test_reuse_keeps_the_download_and_says_so(project):
    with project.phones("9500") as farm:
        project.run("-k", f"9500 and {ONE_IMAGE}").expect(0)
        fetched = len(commands(farm, "download "))
        run = project.run("--reuse", "-k", f"9500 and (fresh or {ONE_IMAGE})").expect(0)
        again = [entry.text for entry in commands(farm, "download ")[fetched:]]
        assert fetched > 10 and not [url for url in again if url.endswith((".bin", ".onnx"))]
    assert run.summary["reused"] and run.cell("golden")["reused"] and "reused" in run.output
    assert run.cell("fresh")["outcome"] == "skipped"


def test_rotation_gives_one_chip_the_fresh_install(project):
    project.only("9500", "8400")
    for turn, fresh in ((6, "9500"), (7, "8400")):
        project.edit(profiles={"build": {"fresh": "rotate", "turn": turn}})
        run = project.run("-k", "fresh or (offered and tall-w8)").expect(0)
        installs = {c["chip"]: c["outcome"] for c in run.cells if "fresh" in c["test"]}
        assert installs == {"9500": "skipped", "8400": "skipped", fresh: "passed"}
        assert {c["chip"] for c in run.cells if c["reused"]} == {"9500", "8400"} - {fresh}


def test_a_vendors_refusal_moves_the_work_to_a_twin(project):
    with project.phones("9500", "9500") as farm:
        for serial in farm.serials:
            farm.inject(serial, "refuse-install", text="coloros")
        run = project.run("-k", STEPS).expect(75)
        assert run.causes("not-tested") == {"9500": {"install-refused"}}
        assert "Disable system optimization" in run.cells[0]["fix"]
        assert len({attempt["phone"] for attempt in run.cells[0]["attempts"]}) == 2
        farm.inject(farm.serials[1], "refuse-install", text="")
        project.run("-k", STEPS).expect(0)


def test_storage_is_checked_before_the_download(project):
    with project.phones("9500") as farm:
        farm.inject(farm.serials[0], "storage", free=1_500_000)
        run = project.run("-k", STEPS).expect(75)
        assert run.causes("not-tested") == {"9500": {"storage"}}
        assert not commands(farm, "download ")


def test_a_phone_with_no_wifi_is_not_held_against_the_app(project):
    with project.phones("9500") as farm:
        farm.inject(farm.serials[0], "no-wifi")
        run = project.run("-k", "9500 and offered").expect(75)
        assert [cell["causes"] for cell in run.cells] == [["no-network"]] * 3
