"""The script that starts a native program, on AOSP's adbd with mksh and toybox."""

from support.driving import AWKWARD
from support.real_adbd import RealAdbd

from farm.android.app_memory import AS_AN_APP


def test_a_program_gets_an_apps_place_for_the_kernel_and_keeps_its_arguments(tmp_path):
    # Linux lets us raise the figure that it inherits, where Android's adbd lowers it.
    inherit = ["sh", "-c", 'echo 500 >/proc/self/oom_score_adj; exec "$@"', "sh"]
    program = ["sh", "-c", 'cat /proc/$$/oom_score_adj; print -r -- "$$ $0"; exit 3', AWKWARD]
    with RealAdbd(tmp_path) as rig:
        assert rig.phone().run([*inherit, *program], check=False).stdout.startswith("500\n")
        output = rig.phone().run([*inherit, "sh", "-c", AS_AN_APP, "tag", *program], check=False)
    score, pid, argument = output.stdout.split(maxsplit=2)
    assert (score, argument, output.code) == ("0", f"{AWKWARD}\n", 3)
    assert f"tag: Start proc {pid}:" in (rig.root / "data/system/log").read_text()
