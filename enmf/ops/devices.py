"""Which device computes, how precisely, and what happens when its memory runs out."""

import contextlib
import os
import shutil
import threading
from collections.abc import Iterator

import tensorflow as tf

from enmf.ops import dispatch

_lock, _holders = threading.Lock(), list[bool]()


def describe() -> str:
    """The device that training uses, in a few words."""
    if gpus := dispatch.has_accelerator() and tf.config.get_visible_devices("GPU"):
        details = tf.config.experimental.get_device_details(gpus[0])
        return f"the GPU {details.get('device_name', gpus[0].name)}"
    return "the CPU"


def cuda_failed() -> bool:
    """Whether NVIDIA's driver is installed and no card is hidden, yet TensorFlow sees none."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return bool(shutil.which("nvidia-smi")) and not (
        hidden or tf.config.list_physical_devices("GPU")
    )


@contextlib.contextmanager
def on_cpu() -> Iterator[None]:
    """Compute as a machine without a GPU would."""
    with dispatch.assuming(accelerator=False), tf.device("/CPU:0"):
        yield


@contextlib.contextmanager
def exact_products() -> Iterator[None]:
    """Keep a GPU from rounding the factors of matrix products to three digits (TF32).

    TensorFlow has one switch for the process, so it is put back when the last thread has left.
    """
    switch = tf.config.experimental
    if not dispatch.has_accelerator():
        yield
        return
    with _lock:
        _holders.append(_holders[0] if _holders else switch.tensor_float_32_execution_enabled())
        switch.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        with _lock:
            before = _holders.pop()
            switch.enable_tensor_float_32_execution(before and not _holders)


@contextlib.contextmanager
def memory_errors() -> Iterator[None]:
    """Turn TensorFlow's ways of running out of memory into Python's."""
    try:
        yield
    except (tf.errors.ResourceExhaustedError, tf.errors.InternalError) as error:
        failed_upload = "Dst tensor is not initialized" in error.message
        if isinstance(error, tf.errors.InternalError) and not failed_upload:
            raise
        raise MemoryError(f"{describe()} has too little memory for this") from error


@contextlib.contextmanager
def computing(cpu_only: bool = False) -> Iterator[None]:
    """What a model's computations run in."""
    with on_cpu() if cpu_only else contextlib.nullcontext(), exact_products(), memory_errors():
        yield
