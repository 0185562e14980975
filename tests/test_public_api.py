"""What the manual shows keeps working. To change the list, run this file and read its diff."""

import dataclasses
import inspect
import re
from pathlib import Path

import pytest

import softlabel as sl
from softlabel.annotators.consensus import Consensus
from softlabel.cli import app
from softlabel.experiment.comparison import Comparison
from softlabel.experiment.evaluate import Evaluation
from softlabel.experiment.explain import Explanation

PINNED = Path(__file__).with_name("public_api.txt")

API_PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
# Of these classes the manual shows only some members, and no constructor.
SHOWN = dict(re.findall(r"(\w+)\n +options:\n +members: \[(.*)\]", API_PAGE))


def signature(function):
    plain = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(plain))


def describe(name, thing):
    if inspect.ismodule(thing):
        for member in sorted(thing.__all__):
            yield from describe(f"{name}.{member}", getattr(thing, member))
    elif not inspect.isclass(thing):
        yield name + signature(thing)
    elif issubclass(thing, Exception):
        yield f"{name}: {thing.__bases__[-1].__name__}"
    elif thing.__name__ in SHOWN:
        for member in SHOWN[thing.__name__].split(", "):
            value = getattr(thing, member)
            yield f"{name}.{member}" + (signature(value) if callable(value) else "")
    else:
        ours = [cls for cls in thing.__mro__ if cls.__module__.startswith("softlabel")]
        yield name + (signature(thing) if any("__init__" in vars(cls) for cls in ours) else "()")
        fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
        members = {member for cls in ours for member in vars(cls)} - {f.name for f in fields}
        for member in sorted(member for member in members if not member.startswith("_")):
            value = getattr(thing, member, None)
            if not member.endswith("_request"):  # scikit-learn generates these
                yield f"{name}.{member}" + (signature(value) if callable(value) else "")


def commands():
    for command in sorted(name for name in app if not name.startswith("-")):
        arguments = app[command].assemble_argument_collection(
            default_parameter=app.default_parameter
        )
        for argument in arguments:
            if not argument.children:
                yield f"softlabel {command} {' '.join(sorted(argument.names))}"


def results():
    """Only functions make these, so their constructors are not public."""
    for cls in (Comparison, Consensus, Evaluation, Explanation):
        yield from list(describe(cls.__name__, cls))[1:]


def surface():
    methods = [f"method {name}: {sl.make(name)!r}" for name in sorted(sl.methods())]
    names = [*describe("sl", sl), *results()]
    return [*names, *methods, *commands()]


def test_names_signatures_and_flags():
    pinned = [line for line in PINNED.read_text().splitlines() if not line.startswith("sl.torch")]
    assert surface() == pinned


@pytest.mark.extras
def test_torch_names_and_signatures():
    pytest.importorskip("torch")
    pinned = [line for line in PINNED.read_text().splitlines() if line.startswith("sl.torch")]
    assert list(describe("sl.torch", sl.torch)) == pinned


if __name__ == "__main__":
    PINNED.write_text("\n".join([*surface(), *describe("sl.torch", sl.torch)]) + "\n")
