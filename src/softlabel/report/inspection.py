"""How a file was read, as `inspect` prints it. `facts` are those of its JSON."""

from typing import Any

from softlabel._text import aligned, printable, wrapped
from softlabel.io.table import counted
from softlabel.report.formats import as_text
from softlabel.report.labelling import agreement_in_words
from softlabel.report.opinions import division_blocks

_SHOWN = 40


def inspection_text(facts: dict[str, Any], *, verbose: bool) -> str:
    if (questions := facts.get("questions")) is None:
        sections = _question(facts, verbose)
    else:
        sections = [
            f"Read {counted(facts['items'], 'item')}, with {counted(len(questions), 'question')}."
        ]
        for question, own in questions.items():
            sections += [f"== {printable(question)} ==", *_question(own, verbose)]
    return "\n\n".join([*sections, *_inputs(facts)])


def _question(facts: dict[str, Any], verbose: bool) -> list[str]:
    means, tops = facts["mean_distribution"], facts["top_label_share"]
    rows = [[label, f"{means[label]:.1%}", f"{tops[label]:.1%}"] for label in facts["labels"]]
    labels = aligned([["Label", "Mean share", "On top"], *rows[:_SHOWN]], [False, True, True])
    return [
        _finding(facts),
        aligned([*_figures(facts, verbose).items()], [False, False]),
        labels + _more(len(rows)),
        *(as_text([block]).strip("\n") for block in division_blocks(facts)),
    ]


def _finding(facts: dict[str, Any]) -> str:
    votes = facts["votes_per_item"]
    held = f"{votes['total']:,.12g} votes for" if votes else "shares of"
    items, labels = counted(facts["items"], "item"), counted(len(facts["labels"]), "label")
    if dropped := facts["dropped"]:  # the notes say which, and why
        items = f"{facts['items']:,} of {facts['items'] + dropped:,} items"
    text = f"Read {items}, with {held} {labels}."
    if (alpha := facts["krippendorff_alpha"]) is not None:
        text += f"\n{wrapped(agreement_in_words(alpha))}"
    return text


def _figures(facts: dict[str, Any], verbose: bool) -> dict[str, str]:
    figures = {} if facts["groups"] is None else {"Groups": f"{facts['groups']:,}"}
    figures["Votes for each item"] = "not known: the file holds shares"
    if votes := facts["votes_per_item"]:
        spread = " to {max:,.10g}, median {median:,.10g}" * (votes["min"] < votes["max"])
        figures["Votes for each item"] = ("{min:,.10g}" + spread).format(**votes)
        alpha = facts["krippendorff_alpha"]
        agreement = "not defined for these votes" if alpha is None else f"{alpha:.3f}"
        figures["Agreement (Krippendorff's alpha)"] = agreement
        others = {kind: facts[f"krippendorff_alpha_{kind}"] for kind in ("interval", "ordinal")}
        if more := [f"{value:.3f} ({kind})" for kind, value in others.items() if value is not None]:
            figures["... counting near misses"] = ", ".join(more)
    if verbose:
        figures["Tied top labels"] = f"{facts['ties']:,} ({facts['ties'] / facts['items']:.1%})"
    if sides := facts.get("sides"):
        leans = {
            f"first side, {sides['first_label']}": sides["lean_to_first"],
            "longer text": sides["lean_to_longer"],
        }
        for side, lean in leans.items():
            if lean is not None:
                span = "{:.1%} (95% interval {:.1%} to {:.1%})"
                figures[f"Lean to the {side}"] = span.format(lean["share"], *lean["interval"])
    figures["Error probability of the prior"] = f"{facts['prior_error_probability']:.4f}"
    if (error := facts[name := "estimated_lowest_error_probability"]) is not None:
        span = f"{facts[f'{name}_low']:.2f} to {facts[f'{name}_high']:.2f}"
        figures["... of a perfect model (an estimate)"] = f"{error:.4f} (within {span})"
    if verbose or error is None:
        figures["... the lowest possible"] = f"{facts['lowest_error_probability']:.4f}"
    if verbose and error is not None:
        divergence = facts["estimated_lowest_kl_divergence"]
        figures["KL divergence of a perfect model"] = f"{divergence:.4f}"
    return figures


def _inputs(facts: dict[str, Any]) -> list[str]:
    by_kind: dict[str, list[str]] = {}
    for name, kind in facts["feature_kinds"].items():
        gaps = facts["missing_values"].get(name)
        by_kind.setdefault(kind, []).append(name + (f" ({gaps:,} missing)" if gaps else ""))
    inputs = [
        wrapped(", ".join(names[:_SHOWN]) + _more(len(names), " "), f"  {kind}: ")
        for kind, names in by_kind.items()
    ]
    sections = ["\n".join(["Inputs", *(inputs or ["  none"])])]
    if facts["notes"]:
        sections.append("\n".join(["Notes", *(wrapped(note, "- ") for note in facts["notes"])]))
    return sections


def _more(total: int, lead: str = "\n") -> str:
    return f"{lead}and {total - _SHOWN:,} more" if total > _SHOWN else ""
