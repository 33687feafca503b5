"""Ranking and rating metrics, on held-out data."""
