"""softlabel export."""

from pathlib import Path

from softlabel.cli.flags import Output, Overwrite
from softlabel.cli.output import note


def export(model: Path, /, *, output: Output, overwrite: Overwrite = False) -> None:
    """Write a model on numbers and categories as ONNX.

    Args:
        model: A model file, as written by fit.
        output: The ONNX file to write.
    """
    from softlabel.export import onnx_model
    from softlabel.io.table import listing
    from softlabel.persist.model_file import read_model

    inputs, outputs = onnx_model.export(read_model(model), output)
    note(f"Wrote {output}, with the inputs {listing(inputs)} and the outputs {listing(outputs)}.")
