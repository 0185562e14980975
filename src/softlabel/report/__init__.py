"""Tables, plots and HTML, drawn from result objects."""
