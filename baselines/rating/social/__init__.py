"""Models that use links between users."""
