"""softlabel methods."""

from softlabel.cli.output import table


def methods() -> None:
    """List the methods that --method takes."""
    from softlabel.estimators.registry import METHODS

    rows = [(name, method.summary, method.citation) for name, method in METHODS.items()]
    print(table(["method", "what it is", "source"], rows))
