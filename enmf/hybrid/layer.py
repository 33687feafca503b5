"""The blend as a Keras layer."""

import keras
import tensorflow as tf

from enmf.hybrid.blend import Blend
from enmf.hybrid.curve import curve


class BlendLayer(keras.layers.Layer):
    """Turns the signals' values, along the last axis, into scores.

    Its weights are solved for before the sweeps, so no step trains them.
    """

    def __init__(self, labels: tuple[str, ...], name: str) -> None:
        super().__init__(name=name, trainable=False)
        self.curves = self.add_weight(shape=(3, len(labels)), initializer="ones", name="curves")
        self.offset = self.add_weight(shape=(), initializer="zeros", name="offset")
        self.labels, self.built = labels, True

    def call(self, values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(curve(values, *tf.unstack(self.curves)), axis=-1) + self.offset

    def assign(self, blend: Blend) -> None:
        self.curves.assign(blend.curves)
        self.offset.assign(blend.offset)

    def value(self) -> Blend:
        return Blend(tuple(self.labels), self.curves.numpy(), float(self.offset.numpy()))
