"""`softlabel inspect`."""

from json import dumps
from pathlib import Path
from typing import Any

from softlabel._text import printable
from softlabel.cli.data_options import DataFlags, open_data
from softlabel.cli.flags import Overwrite
from softlabel.cli.output import note, table

_SHOWN = 40
_OF_THE_INPUTS = ("features", "feature_kinds", "missing_values")


def inspect(
    data: str,
    /,
    *,
    json: bool = False,
    report: Path | None = None,
    overwrite: Overwrite = False,
    flags: DataFlags | None = None,
) -> None:
    """Show how a file is read: its items, inputs, labels, votes and agreement.

    Args:
        data: A file, a folder of Parquet files, or the name of a known data set.
        json: Print one JSON object.
        report: Also write a page on the state of the labelling, to this .html or .md file.
    """
    from softlabel.experiment.summary import summarize
    from softlabel.report.rendering import format_of

    if report is not None:
        format_of(report)
    votes = open_data(data, flags)
    each = {question: summarize(own) for question, own in votes.items()}
    if "" in each:
        facts, sections = each[""], _question(each[""])
    else:
        shared = {key: next(iter(each.values()))[key] for key in _OF_THE_INPUTS}
        facts = {"name": votes.name, "items": len(votes.ids), **shared, "notes": votes.notes}
        facts["questions"] = each
        sections = [f"{len(votes.ids):,} items, {len(each):,} questions"]
        for question, own in each.items():
            sections += [f"== {printable(question)} ==", *_question(own)]
    print(dumps(facts, indent=2) if json else "\n\n".join([*sections, *_inputs(facts)]))
    if report is not None:
        from softlabel.experiment.labelling import LabellingReport, state_of

        states = {question: state_of(own) for question, own in votes.items()}
        LabellingReport(votes.name, states).write(report)
        note(f"Wrote {report}.")


def _question(facts: dict[str, Any]) -> list[str]:
    from softlabel.report.formats import as_text
    from softlabel.report.opinions import division_blocks

    figures = _figures(facts)
    width = max(map(len, figures))
    sections = ["\n".join(f"{name:{width}}  {value}" for name, value in figures.items())]
    means, tops = facts["mean_distribution"], facts["top_label_share"]
    rows = [[label, f"{means[label]:.1%}", f"{tops[label]:.1%}"] for label in facts["labels"]]
    sections.append(table(["Label", "Mean share", "On top"], rows[:_SHOWN]) + _more(len(rows)))
    return sections + [as_text([block]).strip("\n") for block in division_blocks(facts)]


def _inputs(facts: dict[str, Any]) -> list[str]:
    by_kind: dict[str, list[str]] = {}
    for name, kind in facts["feature_kinds"].items():
        gaps = facts["missing_values"].get(name)
        by_kind.setdefault(kind, []).append(
            printable(name) + (f" ({gaps:,} missing)" if gaps else "")
        )
    inputs = [
        f"  {kind}: {', '.join(names[:_SHOWN])}{_more(len(names), ' ')}"
        for kind, names in by_kind.items()
    ]
    sections = ["\n".join(["Inputs", *(inputs or ["  none"])])]
    if facts["notes"]:
        sections.append("\n".join(["Notes", *(f"  {printable(n)}" for n in facts["notes"])]))
    return sections


def _figures(facts: dict[str, Any]) -> dict[str, str]:
    reasons = [f"{count:,} with {why}" for why, count in facts["dropped_because"].items()]
    figures = {"Items": f"{facts['items']:,}", "Left out": ", ".join(reasons) or "none"}
    if facts["groups"] is not None:
        figures["Groups"] = f"{facts['groups']:,}"
    figures["Votes for each item"] = "not known: the file holds shares"
    if votes := facts["votes_per_item"]:
        figures["Votes for each item"] = (
            "{min:,.10g} to {max:,.10g}, median {median:,.10g}, {total:,.12g} in all".format(
                **votes
            )
        )
        alpha = facts["krippendorff_alpha"]
        agreement = "not defined for these votes" if alpha is None else f"{alpha:.3f}"
        others = {kind: facts[f"krippendorff_alpha_{kind}"] for kind in ("interval", "ordinal")}
        if more := [f"{value:.3f} ({kind})" for kind, value in others.items() if value is not None]:
            agreement += f" (nominal), {', '.join(more)}"
        figures["Agreement (Krippendorff's alpha)"] = agreement
    figures["Tied top labels"] = f"{facts['ties']:,} ({facts['ties'] / facts['items']:.1%})"
    if sides := facts.get("sides"):
        first = f"first side, {printable(sides['first_label'])}"
        for side, lean in (
            (first, sides["lean_to_first"]),
            ("longer text", sides["lean_to_longer"]),
        ):
            if lean is not None:
                figures[f"Lean to the {side}"] = (
                    "{:.1%} of the votes for a side (95% interval {:.1%} to {:.1%})"
                ).format(lean["share"], *lean["interval"])
    figures["Error probability of the prior"] = f"{facts['prior_error_probability']:.4f}"
    figures["... of copying each item's majority"] = f"{facts['lowest_error_probability']:.4f}"
    if (error := facts["estimated_lowest_error_probability"]) is not None:
        divergence = facts["estimated_lowest_kl_divergence"]
        figures["... of a perfect model (an estimate)"] = f"{error:.4f}"
        figures["KL divergence of a perfect model"] = f"{divergence:.4f}"
    return figures


def _more(total: int, lead: str = "\n") -> str:
    return f"{lead}and {total - _SHOWN:,} more" if total > _SHOWN else ""
