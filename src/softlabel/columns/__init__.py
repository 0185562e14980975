"""For each kind of input, one fitted step that parses and encodes it."""
