import numpy as np
import polars as pl
import pytest


@pytest.fixture
def votes(tmp_path, soft_data):
    """Writes votes.csv: an id, inputs x0..x4 and colour, and counts in the columns a..d."""
    X, y = soft_data
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "item": [f"{row:03}" for row in range(len(X))],
            **{f"x{column}": values for column, values in enumerate(X.T)},
            "colour": rng.choice(["red", "blue"], len(X)),
            **dict(zip("abcd", rng.multinomial(rng.integers(3, 30, len(y)), y).T, strict=True)),
        }
    )
    frame.write_csv(tmp_path / "votes.csv")
    return frame
