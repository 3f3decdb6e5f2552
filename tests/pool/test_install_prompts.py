import pytest
from support.pool_matrix import DEMO, PACKAGE

from farm.android import activity, packages, prompts, screen
from farm.android.prompts import InstallRefused, names_app
from farm.android.server import AdbServer
from farm.demo.phones.launch import VirtualFarm
from farm.matrix.phones import InstallDialog, Installs
from farm.pool import consent

COLOROS, HYPEROS, ORIGINOS = range(3)
ALLOWED = Installs(confirm=True)


@pytest.fixture(scope="module")
def farm():
    with VirtualFarm(["9500", "8300", "9400"], apps="") as farm:
        yield farm


class Asking:
    def __init__(self, farm, index, enrolled=True, **how):
        self.farm, self.serial = farm, farm.serials[index]
        self.phone = AdbServer.parse(farm.address).phone(self.serial)
        packages.uninstall(self.phone, PACKAGE)
        (consent.enrol if enrolled else consent.unenrol)(self.phone)
        farm.inject(self.serial, "prompt-installs", how={"seconds": 120} | how)
        self.before = len(farm.journal(self.serial))

    def install(self, installs=ALLOWED, timeout=120):
        policy = consent.prompt_policy(self.phone, "ID", installs, (PACKAGE, "Farm Demo"))
        return packages.install(self.phone, [DEMO / "app-104.apk"], timeout=timeout, prompts=policy)

    def refusal(self, *args, **options):
        with pytest.raises(InstallRefused) as refused:
            self.install(*args, **options)
        assert refused.value.cause == "install-refused"
        assert refused.value.screenshot.startswith(screen.PNG_START)
        assert not packages.present(self.phone, PACKAGE) and "confirm" not in self.taps
        return refused.value

    @property
    def taps(self):
        entries = self.farm.journal(self.serial)[self.before :]
        return [entry.text.split()[1] for entry in entries if entry.text.startswith("installer ")]


@pytest.mark.parametrize(
    ("index", "english", "taps"),
    [
        (COLOROS, False, ["confirm", "close"]),
        (COLOROS, True, ["confirm", "close"]),
        (HYPEROS, False, ["confirm"]),
        (HYPEROS, True, ["confirm"]),
        (ORIGINOS, False, ["confirm"]),
    ],
)
def test_the_prompt_is_confirmed_and_nothing_else_is_tapped(
    farm, monkeypatch, index, english, taps
):
    monkeypatch.setattr(prompts, "RESULT_SECONDS", 30 if index == COLOROS else 0.5)
    asking = Asking(farm, index, english=english)
    assert "Activity" in asking.install()
    assert packages.info(asking.phone, PACKAGE) and asking.taps == taps
    assert activity.foreground(asking.phone) == "com.android.launcher3"


@pytest.mark.parametrize(
    ("index", "installs", "enrolled", "fix", "setting"),
    [
        (COLOROS, Installs(), True, "`installs.confirm: true`", "'Disable system optimization'"),
        (HYPEROS, ALLOWED, False, "`farm enrol ID`", "'Install via USB'"),
    ],
)
def test_without_both_consents_nothing_is_tapped(farm, index, installs, enrolled, fix, setting):
    asking = Asking(farm, index, enrolled, seconds=2)
    refusal = asking.refusal(installs)
    assert "Nobody confirmed the prompt" in refusal.message and not asking.taps
    assert fix in refusal.fix and setting in refusal.fix


def test_a_hanging_prompt_ends_at_the_deadline_and_does_not_spoil_the_next_install(farm):
    asking = Asking(farm, COLOROS)
    assert "InstallGuideActivity" in asking.refusal(Installs(), timeout=3).message
    asking.install()
    assert asking.taps == ["back", "confirm", "close"]


def test_a_password_is_never_typed(farm):
    assert "password" in Asking(farm, COLOROS, password=True).refusal().message


def test_another_apps_prompt_is_not_confirmed(farm, monkeypatch):
    monkeypatch.setattr(prompts, "STUCK_SECONDS", 0.5)
    assert (
        "does not name the app" in Asking(farm, HYPEROS, label="Farm Demolition").refusal().message
    )


def test_the_matrix_can_add_a_name_for_the_app(farm):
    asking = Asking(farm, HYPEROS, label="画图助手")
    asking.install(Installs(confirm=True, names=("画图助手",)))
    assert "confirm" in asking.taps


def test_an_unknown_button_is_shown_and_can_be_added(farm):
    refusal = Asking(farm, HYPEROS, button="Instalar", seconds=3).refusal()
    assert "Instalar" in refusal.message and "installs.dialogs" in refusal.fix
    own = InstallDialog(package="com.miui.securitycenter", confirm="Instalar")
    asking = Asking(farm, HYPEROS, button="Instalar")
    asking.install(Installs(confirm=True, dialogs=[own]))
    assert asking.taps == ["confirm"]


def test_no_dialog_may_be_in_settings():
    with pytest.raises(ValueError, match="never taps in Settings"):
        InstallDialog(package="com.android.settings", confirm="Off")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("玑绘", True),
        ("正在通过USB安装“玑绘”", True),
        ("Install MTK\xa0Paint.", True),
        ("com.anima.npu", True),
        ("com.anima.npu.test", False),
        ("MTK Painter", False),
        ("", False),
    ],
)
def test_which_texts_name_the_app(text, named):
    assert names_app([text], ["com.anima.npu", "玑绘", "MTK Paint", ""]) is named
