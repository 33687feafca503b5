"""Which device a command trains on."""

import logging

from enmf.cli.options import Flags
from enmf.errors import InputError

logger = logging.getLogger("enmf")

_INSTALL = "`pip install 'tensorflow[and-cuda]'` adds its libraries"


def define(flags: Flags) -> None:
    text = "auto: a GPU if there is one. gpu: or else stop. A job too large for it goes to the CPU."
    flags.add_choice("device", text, ["auto", "cpu", "gpu"])


def choose(flags: Flags) -> None:
    """Apply --device, and name the device. It must come before TensorFlow's first operation."""
    import tensorflow as tf

    from enmf.ops import devices

    if flags.device == "cpu":
        tf.config.set_visible_devices([], "GPU")
    elif devices.cuda_failed():
        problem = f"NVIDIA's driver is installed, but TensorFlow could not load CUDA: {_INSTALL}"
        if flags.device == "gpu":
            raise InputError(problem)
        logger.warning("Warning: %s", problem)
    elif flags.device == "gpu" and not tf.config.get_visible_devices("GPU"):
        raise InputError("--device=gpu, but TensorFlow sees no GPU")
    logger.info("Training on %s", devices.describe())
