"""Every cause's stable name. docs/causes.md holds the same table."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from farm.judge.facts import Finding


@dataclass(frozen=True)
class Cause:
    name: str
    fault: Literal["app", "farm"]
    """The app's fault fails a cell; the farm's leaves it not tested."""
    meaning: str
    fix: str


# Each entry is a name and its meaning, with the fix indented below.
_APP = """
flat-image: The image is one flat colour.
    Check the tier's tables against their dtype, and fp16 overflow in the decoder.
noise-image: The image is noise.
    Look for fp16 overflow or a missing kernel in the log.
broken-image: The image is damaged or cannot be decoded.
    Open the saved image and its heat map.
different-image: The image is sound, but is not its golden.
    Compare the two, and approve the new one if the change is meant.
drifted-image: The picture is the same but its pixels are not, against a golden of this chip's own.
    Look for a changed runtime or firmware, and approve the image if the change is meant.
bad-golden: The golden's file is missing, edited or a Git LFS pointer.
    Run `git lfs pull`, or restore the file.
no-golden: No golden is approved for this image.
    Look at the image, then run `farm golden approve`.
stale-golden: The golden was approved for another model.
    Look at the image, then run `farm golden approve`.
steps-ignored: Two step counts gave the same pixels.
    Load the step table of the count that was asked for.
seed-ignored: Two seeds gave the same picture.
    Pass the seed to the noise generator.
prompt-ignored: Two prompts gave the same picture.
    Pass the prompt's embedding to the model, and do not cache it across requests.
not-repeatable: The same request gave two pictures.
    Look for unseeded noise, or buffers left over from the last image.
table-dtype: A table's bytes do not fit its declared dtype.
    Publish the table that was exported for this tier's precision.
missing-step-table: A step count has no table, or is not offered.
    Download every step table, on upgraded phones too.
missing-asset: A locked file is absent.
    Download it, or run `farm assets lock` if the model changed.
corrupt-asset: A file's size or hash is not the locked one.
    Check hashes before counting a download as done.
source-down: A source is down, or serves other files. Checks that needed it are not tested.
    Restore it, or take it out of `model.sources`.
stale-lock: The lock is missing, or differs from what is published.
    Run `farm assets lock` if the change is meant.
download-failed: The app reported that its download failed.
    Check the sources, and the app's error in the log.
download-stalled: The download stopped making progress.
    Check the source and the phone's network, and give the app a read timeout.
download-timeout: The download was still moving at its deadline.
    Use the mirror, or raise `deadlines.download`.
no-fallback: With the primary source dead, the app did not use the next one.
    Try each source in turn.
needs-network: The app cannot generate without the network.
    Find what it fetches at generation time.
undeclared-library: The manifest does not declare a library that the app needs.
    Name it in `<uses-native-library>`, with `android:required="false"`.
wrong-adapter: The app loaded the wrong one of the phone's Neuron adapters.
    Try the versioned adapter first, and keep the first one that lists devices.
adapter-not-loadable: No Neuron adapter could be opened, and the log does not say why.
    Check that the manifest declares it, and that `farm doctor` finds it on the phone.
foreign-cache: A compiled graph on the phone was published for another chip.
    Put the platform in the cache's key, and delete older caches on upgrade.
compiled-network-rejected: Neuron refused a compiled graph, and the log does not say why.
    Check the chip and Neuron version that it was compiled for, and free memory. Recompile when a
    restore fails.
apusys-open-failed: The NPU's device could not be opened, for a reason other than memory.
    Check the APU nodes with `farm doctor`, and reboot the phone.
out-of-memory: The phone ran out of memory, or killed the app to free some.
    Compile and load one graph at a time, and free each before the next.
memory-pressure: A log shows only background processes being killed for memory.
    Pass `--package` to `farm explain` to see whether the app was hit.
empty-kernel: The compiler had no kernel for an operation, and ran nothing in its place.
    Reshape or replace the operation that the log line names.
cache-miss: A graph was compiled where a published one was expected.
    Download the compiled graphs for this platform and tier, and check the cache's key.
backend-fallback: The work did not run on the NPU.
    Find why the NPU was refused, and report that as an error in place of falling back.
not-cold: Compiled graphs were still used after the cache was cleared.
    Make `clear_cache` delete every compiled graph and unload the model.
self-check-failed: The app's self-check reported a failing graph.
    Read that graph's log lines.
self-check-incomplete: The app's self-check left out a graph.
    Check every graph in `model.graphs`.
wrong-support-notice: The support notice is not the one that the matrix expects.
    Wait for the support list before judging the chip, or correct the chip's `notice`.
install-failed: Android rejected the APK itself.
    Check its signature, version code, ABI and required libraries.
wrong-abi: The APK has no native code for `app.abi`.
    Build for that ABI, or add its split to `app.apk`.
launch-failed: The app did not start.
    Read the log from the launch.
not-on-screen: The screen did not offer what a step of the `ui` driver needs.
    Compare the step with the screenshot, and check it with `farm ui try`.
generate-failed: The app reported that a generation failed.
    Read the first error in the log.
native-crash: The app died by a signal.
    Symbolise the backtrace in the log with `ndk-stack`.
java-crash: The app died of an uncaught exception.
    Read the stack trace in the log.
anr: Android found the app not responding.
    Move loading and generation off the main thread.
app-died: The app's process ended, and nothing says why.
    Read the exit info and the end of the log.
phone-rebooted: The phone rebooted while the app worked.
    Read the boot reason and the memory samples: exhausting NPU memory reboots a phone.
timeout: The app did not answer by the deadline.
    Look at the screenshot and the log, or raise the deadline.
protocol-error: The app's reply broke the driver's protocol.
    Compare the reply in the message with the driver's documentation.
missing-capability: The profile requires something that the driver or the app cannot do.
    Add it, or take it out of the profile's `require`.
over-budget: A time or memory budget was exceeded.
    Find the phase that grew, or change the budget.
throttled: Repeated images slowed by more than `budgets.slowdown`.
    Compare the times with the temperatures.
slower: This build is slower than earlier ones.
    Find the build with `farm history` or `farm bisect`.
understated-time: The app's own figure is well below the time that passed.
    Start the app's clock when the request arrives.
test-failed: An assertion in one of your own tests failed.
    Read its message.
unknown: The test failed, and the evidence does not decide why.
    Read the first error in the log, and add a `log_patterns` entry for it.
"""
_FARM = """
test-error: A test or a fixture raised an unexpected exception.
    Read the traceback.
unsupported: The matrix or the driver rules the check out, so it was skipped.
    Add the setting or the capability that the message names.
bad-input: A file or an option is wrong.
    Correct the place that the message names.
old-build-failed: The older build could not be made ready, so the upgrade was not tested.
    Check that build by itself, or take it out of `upgrade_from`.
too-quick: The work ended before the farm could interrupt it.
    Use a larger model or a slower source.
no-phone: No attached phone fits the chip.
    Attach one and run `farm doctor`, or mark the chip `optional`.
mirror-failed: The mirror could not fetch or store a file, or the app may not use plain HTTP.
    Check the sources from the host, and the free space under the `state` folder.
no-network: The download failed on a phone that has no network.
    Connect the phone to Wi-Fi, or use the mirror.
phone-busy: Someone else held the phone until the deadline.
    Wait, add a twin, or raise `deadlines.lease`.
phone-lost: The phone or its adb server stopped answering.
    Check the cable and the hub. Many phones lost at once points to the host.
lease-lost: Another run took the phone over.
    Run again, and check that the host did not sleep.
quarantined: The phone had too many faults in a row.
    Repair it, then release it or wait for the quarantine to end.
wipe-refused: The phone holds a copy of the app that the farm may not wipe.
    Run `farm enrol SERIAL`, or list the serial in the matrix.
leftover: A path from an earlier install could not be removed.
    Delete it on the phone.
not-fresh: Model files were there before the app downloaded any.
    Add their folder to `app.leftovers`.
install-refused: The phone's own settings refused the install.
    Allow installs over USB in the developer options.
booting: The phone had not finished booting.
    Wait, and run again.
screen-locked: The screen has a secure lock.
    Remove the PIN, pattern or password.
frozen: The phone froze the app.
    Exempt the app from battery optimisation, and keep the screen on.
backgrounded: Something else came in front of the app.
    Look at the screenshot, and turn off what covered the app.
storage: The phone has too little free storage.
    Free some.
battery: The battery stayed below `health.battery`.
    Charge the phone, or use a powered hub.
too-hot: The phone did not cool down in time.
    Give it air, or raise `deadlines.health`.
low-memory: The phone had too little free memory before the test began.
    Reboot it, or set `health.reboot`.
worker-lost: A pytest worker died or hung.
    Check the host's memory, and run again.
interrupted: The run was interrupted before the test ended.
    Run again.
stopped-early: The run stopped at an earlier failure.
    Fix that failure, or run without `-x`.
results-disk-full: The disk that holds the results is full.
    Free space, or choose another folder with `--results`.
missing-shard: A merged report lacks the results of this chip.
    Check that its job ran and uploaded its results.
harness-error: The harness raised an unexpected exception.
    Read the traceback in the evidence: a test passed a wrong argument, or the harness has a bug.
farm-error: The farm failed in another way.
    Read the message.
"""


def _read(table: str, fault: Literal["app", "farm"]) -> dict[str, Cause]:
    entries = re.findall(r"^(\S+): (.+)\n((?: .+\n)+)", table, re.MULTILINE)
    return {name: Cause(name, fault, says, " ".join(fix.split())) for name, says, fix in entries}


CAUSES = _read(_APP, "app") | _read(_FARM, "farm")


def finding(cause: str, message: str) -> Finding:
    """A finding with the cause's usual fix."""
    return Finding(cause, message, CAUSES[cause].fix)
