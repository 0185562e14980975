"""Opening, joining and selecting the rows and columns that the options name."""
