"""Why an image does not fit this checkout's goldens. Each function gives a reason, or ""."""

from __future__ import annotations

import datetime
from collections.abc import Sequence

from farm.goldens.baseline import Baseline
from farm.goldens.candidates import ApprovalOptions, Candidate
from farm.goldens.golden import BadGolden, Golden, Provenance
from farm.goldens.outcome import NEW_LOOK, Outcome
from farm.goldens.request import RequestState
from farm.goldens.versions import Versions
from farm.language import _


def unreadable(goldens: Sequence[Golden]) -> str:
    """Nobody can tell what a golden that cannot be read would say, so its request is left alone."""
    try:
        for golden in goldens:
            golden.read()
            golden.read_trace()
    except BadGolden as error:
        return f"{error.message}. {_(error.fix)}"
    return ""


def rolls_back(
    candidate: Candidate, old: Golden | None, removes: Sequence[Golden], versions: Versions
) -> str:
    run = candidate.provenance
    touched = [one.provenance for one in (*removes, old) if one and one.provenance_file]
    if versions.differ(run.model, versions.current) and any(
        made.model and not versions.differ(made.model, versions.current) for made in touched
    ):
        return _("This run had another model than the one that is locked now. Run the tests again.")
    # Shards of one build begin in any order, and one's pins go with another's shared golden.
    overruled = [one.provenance for one in removes if one.provenance_file]
    if not run.pin:
        overruled += [made for made in touched if made.build_sha256 != run.build_sha256]
    for made in overruled:
        if _is_later(made, run):
            text = _("A later run, of build {build}, was approved already. Run the tests again.")
            return text.format(build=made.version_code)
    return ""


def _is_later(made: Provenance, run: Provenance) -> bool:
    if made.run_started:
        return made.run_started > run.run_started
    day = datetime.date.fromtimestamp(run.run_started).isoformat()
    return (made.approved, made.version_code) > (day, run.version_code)


def damaged(
    state: RequestState, candidate: Candidate, outcome: Outcome, options: ApprovalOptions
) -> str:
    """For a golden. `outcome` is against the goldens that it would join or replace."""
    golden, alone = outcome.golden, outcome
    if golden and not outcome.passed:
        alone = state.assess(candidate.golden, Baseline())
    no_picture = alone.pixels is None or alone.verdict.cause == "flat"
    forced = options.force and not no_picture
    if alone.broken and not (forced or _is_overruled(alone, options)):
        return _broken(_("broken ({cause}): {message}"), alone)
    if golden and outcome.broken:
        return _against_golden(state, candidate, outcome, options)
    if alone.broken or outcome.passed or options.new_look:
        return ""
    return _found_broken(candidate, options)


def _against_golden(
    state: RequestState, candidate: Candidate, outcome: Outcome, options: ApprovalOptions
) -> str:
    assert outcome.golden
    stale = state.chooser.is_stale(outcome.golden, candidate.setup)
    new_style = stale and options.reviewed and outcome.verdict.cause in NEW_LOOK
    if new_style or _is_overruled(outcome, options):
        return ""
    reason = _broken(_("broken against its golden ({cause}): {message}"), outcome)
    if outcome.golden.provenance.model and candidate.provenance.model and not stale:
        return _("{reason}. The model has not changed, so this is damage").format(reason=reason)
    text = _("{reason}. If a new model looks so, add --new-look to `farm golden approve`")
    return "" if options.new_look else text.format(reason=reason)


def not_pinned(candidate: Candidate, loose: Outcome, options: ApprovalOptions) -> str:
    chip = candidate.provenance.chip
    if loose.broken:
        return _broken(_("broken ({cause}): {message}"), loose)
    if not loose.passed and (reason := candidate.refusal(options)):
        return reason  # The options below would be refused too.
    if loose.golden is None:
        text = _("there is no shared golden yet; `--chip {chip}` makes one from this chip's image")
        return text.format(chip=chip)
    if not loose.passed:
        text = _(
            "it does not agree with its golden: {message}. If this chip rightly"
            " draws another picture, use `--chip {chip} --for-chip`"
        )
        return text.format(message=loose.verdict.message, chip=chip)
    approved_now = loose.golden.provenance.run_id == candidate.provenance.run_id
    if loose.matched or approved_now or options.new_look or options.force:
        return ""
    return _found_broken(candidate, options)


def damaged_pin(own: Outcome, options: ApprovalOptions) -> str:
    if own.broken and not _is_overruled(own, options):
        return _broken(_("broken against its pin ({cause}): {message}"), own)
    return ""


def _found_broken(candidate: Candidate, options: ApprovalOptions) -> str:
    """The run may have had a golden that this checkout lacks."""
    record = candidate.record
    if record.verdict != "broken" or (options.reviewed and record.suspicion):
        return ""
    return _("the run found it broken ({cause})").format(cause=record.cause)


def _is_overruled(outcome: Outcome, options: ApprovalOptions) -> bool:
    """A person who has looked at the picture knows better than a network."""
    return options.reviewed and outcome.verdict.suspicion


def _broken(text: str, outcome: Outcome) -> str:
    return text.format(cause=outcome.verdict.cause, message=outcome.verdict.message)
