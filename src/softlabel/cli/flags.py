"""Types of the flags that several commands take."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

Seed = Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**32))]
Switch = Annotated[bool, Parameter(show_default=False)]
Output = Annotated[Path, Parameter(name=["--output", "-o"])]
TableOutput = Annotated[
    Path | None,
    Parameter(
        name=["--output", "-o"],
        help="The file to write: .csv, .tsv, .parquet, .json or .jsonl. By default, CSV on "
        "standard output.",
    ),
]
Overwrite = Annotated[
    Switch, Parameter(help="Replace any file at an output's path, and not only an earlier output.")
]
AllowDrift = Annotated[
    Switch, Parameter(help="Go on even if the inputs are plainly unlike those of training.")
]
AllowSeen = Annotated[
    Switch, Parameter(help="Also score the test items, and groups, that training has seen.")
]
Embed = Annotated[
    str | None,
    Parameter(help="A pretrained model for text or image columns: a hub name or a folder."),
]
Pretrained = Annotated[
    Switch, Parameter(help="Download and use a recommended model for each text and image column.")
]
