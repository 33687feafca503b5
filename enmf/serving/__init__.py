"""A trained model for other programs."""

FORMATS = ("saved_model", "vectors", "projector")
