"""Choosing settings on validation data (`tune`), and comparing models (`compare`)."""
