"""The processor's name, for the results that were measured on it."""

import platform
import re
from pathlib import Path

from llvmlite import binding


def processor() -> str:
    """With LLVM's name of its design: a virtual machine may not tell the model."""
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.+)", info.read_text()) if info.is_file() else []
    return f"{names[0] if names else platform.machine()} ({binding.get_host_cpu_name()})"
