"""Language models as judges, on arrays: testing them, correcting them, and counting with them."""
