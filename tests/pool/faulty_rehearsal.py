"""The rehearsal's app with bugs of ours, one for each virtual phone's maker."""

from farm.demo.phones.rehearsal import RehearsalApp
from farm.tools.doctor.rehearsal import PACKAGE


class Faulty(RehearsalApp):
    def activity(self, process, name, extras):
        if process.props["ro.product.manufacturer"] == "OPPO":
            raise RuntimeError("our layout is wrong")
        super().activity(process, name, extras)
        views = process.state["views"]
        work = views.act

        def crash_at_a_picture(action):
            if views.values["button"] == "Generate":
                raise RuntimeError("our painter is wrong")
            work(action)

        views.act = crash_at_a_picture


APPS = {PACKAGE: Faulty()}
