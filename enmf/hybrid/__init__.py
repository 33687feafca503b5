"""`HybridENMF` and its signals. Only `model`, `layer` and `rehearsal` import TensorFlow."""
