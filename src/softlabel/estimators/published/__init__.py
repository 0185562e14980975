"""The field's published methods, beyond the two papers' own."""
