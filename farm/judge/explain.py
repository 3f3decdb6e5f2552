"""The causes in a log that comes with no other evidence, such as one that a user sent in."""

from __future__ import annotations

from farm.judge import logrules
from farm.judge.diagnose import Evidence, adapter_finding, findings, recorded_ends, user_findings
from farm.judge.facts import Finding, finding
from farm.judge.logrules import Rule, Sign

_PER_CAUSE = 5


def explain_log(evidence: Evidence) -> list[Finding]:
    """With a package, only what befell that app. Without one, what befell any process."""

    def victims(*rules: Rule) -> list[Sign]:
        signs = [sign for rule in rules for sign in rule(evidence.lines)]
        ours = filter(evidence.owner.is_victim, signs) if evidence.package else signs
        return list({(sign.cause, sign.process, sign.uid): sign for sign in ours}.values())

    kills = victims(logrules.kills)
    serious = [kill for kill in kills if evidence.package or not logrules.in_background(kill)]
    loading = [
        *filter(None, [adapter_finding(evidence)]),
        *findings(list(logrules.apu_errors(evidence.lines))[:1]),
    ]
    signs = [
        # Neuron prints these after any failure to reach the NPU, so an earlier error outranks them.
        *([] if loading else list(logrules.rejected_networks(evidence.own_lines))[:1]),
        *list(logrules.empty_kernels(evidence.lines))[:1],
        *serious[:_PER_CAUSE],
        *(sign for rule in logrules.DEATHS for sign in victims(rule)[:_PER_CAUSE]),
        *list(logrules.fallbacks(evidence.own_lines))[:1],
        *victims(logrules.vendor_freezes)[:_PER_CAUSE],
        *(victims(logrules.cached_freezes) if evidence.package else []),
    ]
    found = [*loading, *findings(signs), *user_findings(evidence.patterns, evidence.lines)]
    found += list(recorded_ends(evidence))[:_PER_CAUSE]
    if kills and not serious:
        found.append(finding("memory-pressure", f"in the background, {kills[0].message}"))
    return found
