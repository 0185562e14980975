"""Work that fits many models: compare, reproduce and review."""
