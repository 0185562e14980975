"""Where people differ in opinion: each one's own view, groups of them, and camps."""
