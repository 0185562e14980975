"""From a source and its options to `Data`: whole, or a chunk at a time."""
