"""The CPU form of the primitives: Numba kernels on NumPy arrays, with no TensorFlow."""
