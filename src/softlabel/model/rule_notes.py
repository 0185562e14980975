"""What a model's rules come to, in sentences."""

from collections.abc import Iterator

import numpy as np

from softlabel.io.notes import Note
from softlabel.model.decisions import HOW_TO_GET_SCORES, Deferral, HeldOut
from softlabel.model.fitted import Model
from softlabel.model.rules import Policy


def treatment_of_far_items(model: Model) -> str:
    """What the rules do with an item that is unlike those of training."""
    defers = model.rules.max_error or model.rules.recall
    return "deferred" if defers else "given a set of all labels"


def held_out_notes(model: Model) -> Iterator[str]:
    """What the rules did to the held-out items, and so what to expect of new ones."""
    for question, head in model.heads.items() if model.rules else ():
        if head.held_out is None:
            yield from rule_notes(model, question, 0, 0, 0)
            continue
        tried = model.policies[question].apply(head.held_out.predicted)
        counts = (0 if one is None else int(one.sum()) for one in (tried.sets, tried.deferred))
        yield from rule_notes(model, question, len(tried.chosen), *counts, are_held_out=True)


def rule_notes(
    model: Model,
    question: str,
    items: int,
    in_sets: int,
    deferred: int,
    *,
    are_held_out: bool = False,
) -> Iterator[str]:
    """What each rule of one question did to so many items."""
    policy, held_out = model.policies[question], model.heads[question].held_out
    lead = f"{question}: " if question else ""
    for column in np.flatnonzero(~np.isnan(policy.thresholds)).tolist():
        yield lead + _threshold_note(policy, held_out, column)
    if held_out is None:
        return
    if policy.set_cutoff == 0:
        yield Note.warning(
            f"{lead}Every set holds all labels: {len(held_out.shares):,} held-out items are too "
            "few to promise that coverage with fewer."
        )
    elif policy.set_cutoff is not None:
        yield (
            f"{lead}A set holds the likeliest label, and each with a probability of "
            f"{policy.set_cutoff:.3g} or more: {in_sets / items:.2f} labels on average."
        )
    if (deferral := policy.deferral) is None:
        return
    for column in np.flatnonzero(deferral.suspicions == 0).tolist():
        yield Note.warning(
            f"{lead}Every item that does not get {policy.labels[column]!r} is deferred: the "
            "held-out items have too few votes for it to promise that recall with less."
        )
    if deferral.least_sure == np.inf:
        yield Note.warning(
            f"{lead}Every item is deferred: even the surest held-out items cannot be shown to have "
            f"an error probability within {model.rules.max_error:g}. Allow more."
        )
    elif are_held_out:
        yield (
            f"{lead}The rules leave {deferred / items:.1%} of the work to a person: {deferred:,} "
            f"of {items:,} held-out items are deferred{_reasons(policy, deferral)}."
        )
    else:
        yield (
            f"{lead}Deferred {deferred:,} of {items:,} items ({deferred / items:.1%})"
            f"{_reasons(policy, deferral)}."
        )


def _reasons(policy: Policy, deferral: Deferral) -> str:
    reasons = [
        f"those that do not get {label!r} though its probability reaches {suspicion:.3g}"
        for label, suspicion in zip(policy.labels, deferral.suspicions, strict=True)
        if suspicion < np.inf
    ]
    if deferral.least_sure:
        reasons.append(f"those whose label has a probability below {deferral.least_sure:.3g}")
    return f". They are {', and '.join(reasons)}" if reasons else ""


def _threshold_note(policy: Policy, held_out: HeldOut | None, column: int) -> str:
    label = policy.labels[column]
    if held_out is None:
        return f"To see what the threshold of {label!r} gains, {HOW_TO_GET_SCORES}."
    found, items, named = held_out.finds(column, policy.thresholds)
    usually, _, usually_named = held_out.finds(column, policy.thresholds * np.nan)
    return (
        f"On held-out items, the threshold finds {found:,} of {items:,} whose top label is "
        f"{label!r}, with {named - found:,} false alarms. Without it: {usually:,} found, with "
        f"{usually_named - usually:,} false alarms."
    )
