"""Types of the flags that several commands take."""

from typing import Annotated

from cyclopts import Parameter, validators

Seed = Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**32))]
