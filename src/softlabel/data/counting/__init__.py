"""Counting the votes in a table, in whichever shape it holds them."""
