"""Leases rest on `mv` being one rename, so they are held against the real adbd and toybox too."""

from support.leasing import hold, race
from support.real_adbd import RealAdbd

from farm.android.phone import FARM_DIR


def test_racing_processes_never_overlap_on_a_new_phone_or_a_lapsed_lease(tmp_path):
    with RealAdbd(tmp_path) as rig:
        phone = rig.phone()
        assert race(phone, tmp_path, racers=6, turns=3) == 18
        with hold(phone, elsewhere=True) as holder:
            holder.kill()
        assert race(phone, tmp_path, racers=5, turns=1) == 5
        left = phone.run(["find", FARM_DIR, "-mindepth", "1", "-printf", r"%P\n"]).stdout
        assert sorted(left.split()) == ["lease", "lease/free", "queue"]
