"""Models of the ratings alone."""
