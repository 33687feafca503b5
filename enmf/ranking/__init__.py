"""From IDs, histories and a scorer to lists. Nothing here imports TensorFlow."""
