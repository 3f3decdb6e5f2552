"""The table of causes: each one's stable name, and all that the farm does about it."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal

Outcome = Literal["passed", "failed", "not-tested", "skipped"]
Fault = Literal["app", "project", "farm", "nobody"]
"""`project` is the user's own tests, matrix and goldens."""
Claim = Literal["fresh", "steps", "request", "images", "npu"]
RequestPart = Literal["tier", "steps", "seed", "prompt"]

_OUTCOMES: dict[Fault, Outcome] = {
    "app": "failed",
    "project": "failed",
    "farm": "not-tested",
    "nobody": "skipped",
}


@dataclass(frozen=True)
class Cause:
    name: str
    fault: Fault
    meaning: str
    fix: str
    _: KW_ONLY
    symptom: bool = False
    """It says only that something went wrong, so a diagnosis replaces it."""
    waited: bool = False
    """The farm stopped waiting for the app. Time that the host lost can explain that."""
    download: bool = False
    """It is about the app's download. A fault of the mirror can explain that."""
    crash: bool = False
    """It fails a test even if the test did not notice it."""
    damage: bool = False
    """The app returned a damaged picture, which an error in its log may explain."""
    golden: bool = False
    """The image had no usable golden, so it was not compared."""
    broad: bool = False
    """Unrelated faults can share this name, so reports tell them apart by their messages."""
    leads_to: tuple[str, ...] = ()
    """What else this fault can show up as. Reports join those that occur in the same places."""
    fails: tuple[Claim, ...] = ()
    """The claims that it proves wrong."""
    part: RequestPart | None = None
    """The part of the request that it is about, if only one."""
    against_chip: bool = False
    """It comes from the app's runtime, so on a real phone it marks the chip `failing`."""
    against_chip_in_load: bool = False
    """The same, but only if the app was loading or running the model."""
    may_be_set_up: bool = False
    """A wrong route, argument or folder in the matrix ends so too. Without a log line, it counts
    against the chip only once the driver's settings have drawn an image."""
    retry: bool = True
    """For the farm's faults: another attempt may end better. A failure is never retried."""
    reconnect: bool = False
    """Wait for the phone to come back before the next attempt."""
    unfit_after: int = 0
    """Stop using the phone for this run after this many in a row. 0 is never."""
    against_phone: bool = False
    """It counts toward the phone's quarantine."""
    excusable: bool = True
    """Whether `status: optional` covers it. A test that can never run is not an absent phone."""

    @property
    def outcome(self) -> Outcome:
        return _OUTCOMES[self.fault]


_BAD_IMAGE = ("flat-image", "noise-image", "broken-image", "different-image", "drifted-image")
_NO_IMAGE = ("generate-failed", "self-check-failed")

# fmt: off
_TABLE = (
    Cause("flat-image", "app", "The image is one flat colour.",
          "Check the tier's tables against their dtype, and fp16 overflow in the decoder.",
          damage=True, fails=("images",), against_chip=True),
    Cause("noise-image", "app", "The image is noise.",
          "Look for fp16 overflow or a missing kernel in the log.", damage=True,
          fails=("images",), against_chip=True),
    Cause("broken-image", "app", "The image is damaged or cannot be decoded.",
          "Open the saved image and its heat map.", broad=True, damage=True,
          fails=("images",), against_chip=True),
    Cause("different-image", "app", "The image has no known damage, but is not its golden.",
          "Compare the two with `farm review`, and accept the change if you meant it.",
          fails=("images",)),
    Cause("drifted-image", "app",
          "The picture looks the same, but its pixels differ from this chip's own golden.",
          "Look for a changed runtime or firmware, and approve the image if you intended the "
          "change.", fails=("images",)),
    Cause("steps-ignored", "app",
          "Two step counts gave the same pixels, or the app ran another count.",
          "Load the step table of the count that was asked for.",
          leads_to=("drifted-image", "tensor-diverged"), fails=("request", "steps"), part="steps"),
    Cause("seed-ignored", "app", "Two seeds gave the same picture, or the app ran another seed.",
          "Pass the seed to the noise generator.", fails=("request",), part="seed"),
    Cause("prompt-ignored", "app",
          "Two prompts gave the same picture, or the app ran another prompt.",
          "Pass the prompt's embedding to the model, and do not cache it across requests.",
          fails=("request",), part="prompt"),
    Cause("not-repeatable", "app", "The same request gave two pictures.",
          "Look for unseeded noise, or buffers left over from the last image.",
          fails=("request",), part="seed"),
    Cause("tier-ignored", "app", "Two tiers gave the same pixels, or the app ran another tier.",
          "Check that the driver's settings choose the tier, and that the app loads it.",
          fails=("request",), part="tier"),
    Cause("option-ignored", "app",
          "Changing an option or an input file did not change the picture.",
          "Pass the option or the file to the model, and do not cache it across requests."),
    Cause("cancel-ignored", "app", "The app went on after a generation was cancelled.",
          "Check for a cancel between steps."),
    Cause("background-hang", "app",
          "The app did not finish its image after a test sent it to the background.",
          "Generate in a foreground service, or go on when the app is in front again."),
    Cause("tensor-diverged", "app",
          "A tensor differs from the reference trace by more than rounding.",
          "Fix the first wrong tensor that the message names.", leads_to=_BAD_IMAGE,
          fails=("images",), against_chip=True),
    Cause("table-dtype", "app", "A table's values have another dtype than its tier needs.",
          "Publish the table that was exported for this tier's precision.",
          leads_to=(*_BAD_IMAGE, "tensor-diverged"), fails=("steps",), against_chip=True),
    Cause("table-values", "app",
          "A table holds NaN, infinity or only zeros, or its step count draws another picture.",
          "Export it again. If the values are right, allow them in the matrix.",
          leads_to=(*_BAD_IMAGE, "tensor-diverged"), fails=("steps",)),
    Cause("missing-step-table", "app",
          "The table for a step count is missing, or the app does not offer that count.",
          "Download every step table, on upgraded phones too.", leads_to=_NO_IMAGE,
          fails=("steps",), against_chip=True),
    Cause("missing-asset", "app", "A file of the model is missing.",
          "Download it, or run `farm assets lock` if the model changed.", leads_to=_NO_IMAGE,
          fails=("fresh",), against_chip=True),
    Cause("corrupt-asset", "app",
          "A file of the model is damaged, or of a format that the runtime does not know.",
          "Check hashes before counting a download as done.", leads_to=(*_BAD_IMAGE, *_NO_IMAGE),
          fails=("fresh",), against_chip=True),
    Cause("source-down", "app",
          "A source is down, or serves other files. Checks that needed it are not tested.",
          "Restore it, or take it out of `model.sources`.",
          leads_to=("download-failed", "download-stalled")),
    Cause("stale-lock", "app", "The lock is missing, or differs from what is published.",
          "Run `farm assets lock` if you intended the change.",
          leads_to=("corrupt-asset", "missing-asset", "different-image", "drifted-image",
                    "tensor-diverged"), fails=("fresh",)),
    Cause("download-failed", "app", "The app reported that its download failed.",
          "Check the sources, and the app's error in the log.", symptom=True, download=True),
    Cause("download-stalled", "app", "The download stopped making progress.",
          "Check the source and the phone's network, and give the app a read timeout.",
          symptom=True, waited=True, download=True),
    Cause("download-timeout", "app", "The download was not finished at its deadline.",
          "Use the mirror, or raise `deadlines.download`.", symptom=True, waited=True,
          download=True),
    Cause("no-fallback", "app", "The first source was down, and the app did not try the next one.",
          "Try each source in turn.", symptom=True, download=True),
    Cause("needs-network", "app", "The app cannot generate without the network.",
          "Find what it fetches at generation time.", symptom=True),
    Cause("undeclared-library", "app",
          "The manifest does not declare a library that the app needs.",
          "Name it in `<uses-native-library>`, with `android:required=\"false\"`.",
          leads_to=("wrong-adapter", "adapter-not-loadable", "backend-fallback", *_NO_IMAGE),
          against_chip=True),
    Cause("wrong-adapter", "app",
          "The app loaded the wrong one of the phone's Neuron adapters, or one of another Neuron "
          "version than the model's.",
          "Try the versioned adapter first, and keep the first one that lists devices.",
          leads_to=("backend-fallback", *_NO_IMAGE), fails=("npu",), against_chip=True),
    Cause("adapter-not-loadable", "app",
          "No Neuron adapter could be opened, and the log does not say why.",
          "Check that the manifest declares it, and that `farm doctor` finds it on the phone.",
          leads_to=_NO_IMAGE, fails=("npu",), against_chip=True),
    Cause("dispatch-not-loadable", "app",
          "LiteRT could not find or load its dispatch library for the NPU.",
          "Ship the dispatch library of the same LiteRT version, and give LiteRT its folder.",
          leads_to=("backend-fallback", *_NO_IMAGE), fails=("npu",), against_chip=True),
    Cause("library-not-loadable", "app", "One of the app's native libraries could not be loaded.",
          "Ship it and all that it needs for this ABI, aligned for 16 KB pages.", broad=True,
          against_chip=True),
    Cause("access-denied", "app",
          "Android denied the app or the NPU's service a file or a device that it needs.",
          "Read the denial in the log. Keep the model in a folder that the service may read.",
          broad=True, against_chip=True),
    Cause("gpu-failed", "app", "The GPU's driver failed to build or run the model.",
          "Read the driver's error in the log, and avoid that kernel or backend on this GPU.",
          against_chip=True),
    Cause("foreign-cache", "app", "A compiled graph on the phone was published for another chip.",
          "Put the platform in the cache's key, and delete older caches on upgrade.",
          leads_to=("compiled-network-rejected", "cache-miss", *_NO_IMAGE),
          fails=("fresh",), against_chip=True),
    Cause("duplicate-cache", "app",
          "Two different graphs, or two platforms, have the same compiled file.",
          "Give each graph and platform its own cache token, then compile them again.",
          leads_to=("foreign-cache",)),
    Cause("compiled-network-rejected", "app",
          "Neuron refused a compiled graph, and the log does not say why.",
          "Check the chip and Neuron version that it was compiled for, and free memory. Recompile"
          " when a restore fails.", against_chip=True),
    Cause("compile-failed", "app",
          "The runtime cannot build a graph of the model.",
          "Find the operation with `farm probe`, then reshape or replace it.", leads_to=_NO_IMAGE,
          against_chip=True),
    Cause("apusys-open-failed", "app",
          "The NPU's device could not be opened, for a reason other than memory.",
          "Check the APU nodes with `farm doctor`, and reboot the phone.", leads_to=_NO_IMAGE,
          against_chip=True),
    Cause("out-of-memory", "app", "The phone ran out of memory, or killed the app to free some.",
          "Compile and load one graph at a time, and free each before the next.",
          leads_to=("app-died", "compiled-network-rejected", *_NO_IMAGE), against_chip=True),
    Cause("memory-pressure", "app",
          "The app died with no reason given, while background processes were being killed for "
          "memory.",
          "Look for a kill of the app in its exit record.", against_chip_in_load=True),
    Cause("empty-kernel", "app",
          "The compiler had no kernel for an operation, so the operation was left out.",
          "Reshape or replace the operation that the log line names.", leads_to=_BAD_IMAGE,
          against_chip=True),
    Cause("cache-miss", "app",
          "The phone compiled a graph, although a compiled one should be published for it.",
          "Download the compiled graphs for this platform and tier, and check the cache's key."),
    Cause("backend-fallback", "app", "The work did not run on the NPU.",
          "Find why the NPU was refused, and report that as an error in place of falling back.",
          leads_to=("over-budget", "slower", "drifted-image"), fails=("npu",), against_chip=True),
    Cause("not-cold", "app", "Compiled graphs were still used after the cache was cleared.",
          "Make `clear_cache` delete every compiled graph and unload the model."),
    Cause("self-check-failed", "app", "The app's self-check reported a failing graph.",
          "Read that graph's log lines.", symptom=True, against_chip=True),
    Cause("self-check-incomplete", "app", "The app's self-check left out a graph.",
          "Check every graph in `model.graphs`."),
    Cause("wrong-support-notice", "app",
          "The support notice is not the one that the matrix expects.",
          "Wait for the support list before judging the chip, or correct the chip's `notice`."),
    Cause("install-failed", "app", "Android rejected the APK itself.",
          "Check its signature, version code, ABI and required libraries.", broad=True),
    Cause("wrong-abi", "app", "The APK has no native code for `app.abi`.",
          "Build for that ABI, or add its split to `app.apk`.", leads_to=("install-failed",)),
    Cause("wrong-signer", "app",
          "The APK, its test APK and the older builds are not signed with the same key.",
          "Sign them all with one key.", leads_to=("install-failed",)),
    Cause("launch-failed", "app", "The app did not start.",
          "Read the log from the launch.", symptom=True, waited=True),
    Cause("not-on-screen", "app",
          "A step of the `ui` driver did not find its element on the screen.",
          "Compare the step with the screenshot, and check it with `farm ui try`.", waited=True,
          broad=True),
    Cause("generate-failed", "app", "The app reported that a generation failed.",
          "Read the first error in the log.", broad=True, against_chip=True, may_be_set_up=True),
    Cause("native-crash", "app", "The app crashed in native code.",
          "Symbolise the backtrace in the log with `ndk-stack`.", crash=True, broad=True,
          against_chip=True),
    Cause("java-crash", "app", "The app crashed with an uncaught exception.",
          "Read the stack trace in the log.", crash=True, broad=True, against_chip_in_load=True),
    Cause("anr", "app", "Android found the app not responding.",
          "Move loading and generation off the main thread.", against_chip_in_load=True),
    Cause("app-died", "app", "The app's process ended, and the evidence does not show why.",
          "Read the exit info and the end of the log.", symptom=True, against_chip_in_load=True),
    Cause("phone-rebooted", "app",
          "The phone, or Android's system_server, restarted while the app worked.",
          "Read the boot reason and the memory samples: exhausting NPU memory reboots a phone.",
          against_chip=True),
    Cause("timeout", "app", "The app did not answer by the deadline.",
          "Look at the screenshot and the log, or raise the deadline.", symptom=True, waited=True),
    Cause("protocol-error", "app", "The app's reply broke the driver's protocol.",
          "Compare the reply in the message with the driver's documentation.", broad=True),
    Cause("over-budget", "app", "The app used more time or memory than its budget.",
          "Find the phase that grew, or change the budget.", broad=True),
    Cause("throttled", "app", "Repeated images slowed by more than `budgets.slowdown`.",
          "Compare the times with the temperatures."),
    Cause("slower", "app", "This build is slower than earlier ones.",
          "Find the build with `farm history` or `farm bisect`."),
    Cause("understated-time", "app", "The app reports much less time than really passed.",
          "Start the app's clock when the request arrives."),
    Cause("test-failed", "app", "An assertion in one of your own tests failed.",
          "Read its message.", broad=True, against_chip_in_load=True),
    Cause("unknown", "app", "The test failed, and the evidence does not decide why.",
          "Read the first error in the log, and add a `log_patterns` entry for it.", symptom=True,
          against_chip_in_load=True, may_be_set_up=True),
    Cause("bad-golden", "project", "The golden's file is missing, edited or a Git LFS pointer.",
          "Run `git lfs pull`, or restore the file.", golden=True),
    Cause("no-golden", "project", "No golden is approved for this image.",
          "Look at the image with `farm review`.", golden=True),
    Cause("stale-golden", "project", "The golden was approved for another version of the model.",
          "Look at the image with `farm review`.", golden=True),
    Cause("test-error", "project", "A test or a fixture raised an unexpected exception.",
          "Read the traceback.", symptom=True),
    Cause("not-fresh", "project", "Model files were there before the app downloaded any.",
          "Add their folder to `app.leftovers`.", fails=("fresh",)),
    Cause("driver-unavailable", "farm",
          "The phone would not run the farm's helper, so the app was never reached.",
          "Do what the message says, then check the phone with `farm doctor`.", retry=False),
    Cause("missing-capability", "farm",
          "The profile requires something that the driver or the app cannot do.",
          "Add it, or take it out of the profile's `require`.", retry=False),
    Cause("bad-input", "farm", "A file or an option is wrong.",
          "Correct the file or option that the message names.", broad=True, retry=False),
    Cause("old-build-failed", "farm",
          "The older build could not be made ready, so the upgrade was not tested.",
          "Check that build by itself, or take it out of `upgrade_from`.", retry=False),
    Cause("too-quick", "farm", "The work ended before the farm could interrupt it.",
          "Use a larger model or a slower source."),
    Cause("no-phone", "farm", "No attached phone fits the chip.",
          "Attach one and run `farm doctor`, or mark the chip `optional`."),
    Cause("mirror-failed", "farm",
          "The mirror could not fetch or store a file, or Android does not let the app use plain "
          "HTTP.",
          "Check the sources from the host, and the free space under the `state` folder.",
          retry=False),
    Cause("rate-limited", "farm",
          "A model host kept refusing requests because there were too many.",
          "Run again later, set the hub's token, or use the mirror.", retry=False),
    Cause("source-denied", "farm",
          "A model hub refused this computer: the repository is private, gated or gone.",
          "Set the hub's token, and accept the repository's terms.", retry=False),
    Cause("no-network", "farm", "The download failed on a phone that has no network.",
          "Connect the phone to Wi-Fi, or use the mirror.", unfit_after=2),
    Cause("phone-busy", "farm", "Someone else held the phone until the deadline.",
          "Wait, add a second phone with this chip, or raise `deadlines.lease`."),
    Cause("phone-lost", "farm", "The phone or its adb server stopped answering.",
          "Check the cable and the USB hub. If many phones were lost at once, check the host.",
          reconnect=True, against_phone=True),
    Cause("lease-lost", "farm", "Another run took the phone over.",
          "Run again, and check that the host did not sleep."),
    Cause("quarantined", "farm", "The phone had too many faults in a row.",
          "Repair it, then release it or wait for the quarantine to end."),
    Cause("wipe-refused", "farm", "The phone holds a copy of the app that the farm may not wipe.",
          "Run `farm enrol SERIAL`, or list the serial in the matrix.", unfit_after=1),
    Cause("leftover", "farm", "A path from an earlier install could not be removed.",
          "Delete it on the phone.", unfit_after=1, against_phone=True),
    Cause("install-refused", "farm", "The phone's own settings refused the install.",
          "Allow installs over USB in the developer options.", unfit_after=1, against_phone=True),
    Cause("booting", "farm", "The phone had not finished booting.",
          "Wait, and run again.", reconnect=True, against_phone=True),
    Cause("screen-locked", "farm", "The screen has a secure lock.",
          "Remove the PIN, pattern or password.", unfit_after=1),
    Cause("screen-not-kept-on", "farm", "The phone does not let adb keep its screen on.",
          "Turn on 'Stay awake' in Developer options.", unfit_after=1),
    Cause("frozen", "farm", "The phone froze the app.",
          "Exempt the app from battery optimisation, and keep the screen on."),
    Cause("backgrounded", "farm", "Something else came in front of the app.",
          "Look at the screenshot, and turn off what covered the app."),
    Cause("storage", "farm", "The phone has too little free storage.",
          "Free some storage on the phone.", unfit_after=2, against_phone=True),
    Cause("battery", "farm", "The battery stayed below `health.battery`.",
          "Charge the phone, or use a powered hub.", unfit_after=1),
    Cause("too-hot", "farm", "The phone did not cool down in time.",
          "Cool the phone, or raise `deadlines.health`.", unfit_after=1),
    Cause("low-memory", "farm", "The phone had too little free memory before the test began.",
          "Reboot it, or set `health.reboot`.", unfit_after=1),
    Cause("worker-lost", "farm", "A pytest worker died or hung.",
          "Check the host's memory, and run again."),
    Cause("host-paused", "farm",
          "The host stopped running the farm for a while, so the app's time is not known.",
          "Keep the host awake, and give it enough memory."),
    Cause("test-timeout", "farm",
          "A test reached `deadlines.test`, or the time limit of another plugin.",
          "Find where it waits in the traceback, or raise the limit.", retry=False,
          excusable=False),
    Cause("input-changed", "farm", "A file under test changed during the run.",
          "Run again when the build has finished.", retry=False, excusable=False),
    Cause("interrupted", "farm", "The run was interrupted before the test ended.",
          "Run again."),
    Cause("stopped-early", "farm", "The run stopped at an earlier failure.",
          "Fix that failure, or run without `-x`."),
    Cause("results-disk-full", "farm", "A disk of the host is full.",
          "Free space, or choose another folder with `--results`."),
    Cause("missing-shard", "farm", "A merged report lacks the results of this chip.",
          "Check that its job ran and uploaded its results."),
    Cause("harness-error", "farm", "The farm raised an unexpected exception.",
          "Read the traceback in the evidence: a test passed a wrong argument, or the farm has a "
          "bug.", broad=True, excusable=False),
    Cause("farm-error", "farm", "The farm failed in another way.",
          "Read the message.", broad=True),
    Cause("unsupported", "nobody",
          "The matrix or the driver does not support this check, so it was skipped.",
          "Add the setting or the capability that the message names."),
)
# fmt: on

CAUSES = {cause.name: cause for cause in _TABLE}

_USERS_OWN = {"failed": "test-failed", "not-tested": "farm-error", "skipped": "unsupported"}


def cause_of(name: str, outcome: Outcome | None = None) -> Cause:
    """The table's entry for a name that was reported with this outcome.

    Users may choose their own names, and those may equal ours. Such a name gets the general
    entry for its outcome, so that a user's failure is never retried.
    """
    known = CAUSES.get(name)
    if known and outcome in (None, known.outcome):
        return known
    general = CAUSES[_USERS_OWN.get(outcome or "", "test-failed")]
    return replace(general, name=name, fix=known.fix if known else "")
