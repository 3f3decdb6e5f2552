"""What can be checked with no phone: the published model, its sources and the APK."""


def test_preflight(preflight):
    preflight()
