"""Running a program on absl flags: results on standard output, one line for a mistake.

if __name__ == "__main__":
    startup.finish(startup.run(main, FLAGS, sys.argv[1:], usage=__doc__))
"""

import atexit
import contextlib
import gc
import importlib.abc
import importlib.machinery
import io
import logging
import os
import shutil
import sys
import tempfile
import textwrap
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any, NoReturn

from absl import flags

from enmf.errors import InputError, Option

HELP = frozenset({"-h", "-help", "--help", "--helpfull", "--helpshort"})


def run[Values: flags.FlagValues](
    main: Callable[[Values], object],
    flag_values: Values,
    arguments: Sequence[str],
    *,
    usage: str | None,
    spell: Callable[[Option], str] = str,
) -> int:
    """Parse `arguments`, call `main(flag_values)`, and return the exit status.

    `flag_values` should be a `FlagValues` of the program's own, since `--help` lists all of it.
    `main` imports TensorFlow itself, so that help and mistakes are answered at once. `spell`
    writes the options that notes and errors name.
    """
    _buffer_standard_output()
    try:
        if HELP.intersection(arguments):
            print(help_text(usage or "", flag_values))
        else:
            _parse(flag_values, arguments)
            with _notes_shown(spell), tensorflow_hushed():
                main(flag_values)
        sys.stdout.flush()
    except flags.Error as error:
        return fail(f"{error} (see --help)", status=2)
    except InputError as error:
        return fail(error.worded(spell))
    except MemoryError:
        return fail("out of memory: use less data, or a smaller model")
    except KeyboardInterrupt:
        return fail("interrupted", status=130)
    except BrokenPipeError:  # As in `enmf recommend | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:  # Such as a full disk behind standard output.
        return fail(str(error))
    return 0


def fail(message: str, status: int = 1) -> int:
    print("error:", " ".join(message.splitlines()), file=sys.stderr)
    return status


def finish(status: int) -> NoReturn:
    """End the process without freeing TensorFlow's modules one by one, which is slow."""
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):  # `run` has reported it.
            stream.flush()
    os._exit(status)


def help_text(usage: str, flag_values: flags.FlagValues) -> str:
    lines = [usage.strip(), "", "Flags:"]
    for flag in (flag_values[name] for name in flag_values):
        default = "" if flag.default in (None, False, []) else f" Default: {flag.default_unparsed}."
        start = f"  --{flag.name} ".ljust(20)
        lines += textwrap.wrap(
            flag.help + default, 100, initial_indent=start, subsequent_indent=" " * 20
        )
    return "\n".join(lines)


def _buffer_standard_output() -> None:
    """Under PYTHONUNBUFFERED, Python drops the rest of a short write. A buffer raises instead."""
    out = sys.__stdout__
    if out is not None and sys.stdout is out and isinstance(out.buffer, io.RawIOBase):
        buffer = io.BufferedWriter(io.FileIO(out.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(buffer, out.encoding, out.errors, line_buffering=True)


def _parse(flag_values: flags.FlagValues, arguments: Sequence[str]) -> None:
    if extra := flag_values(["", *arguments])[1:]:
        raise flags.Error(f"Unexpected argument {extra[0]!r}: flags are written --name=value")


@contextlib.contextmanager
def _notes_shown(spell: Callable[[Option], str]) -> Iterator[None]:
    """Show each of the library's notes on standard error, once."""
    shown: set[str] = set()

    class Notes(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if isinstance(record.args, tuple):
                record.args = tuple(spell(x) if isinstance(x, Option) else x for x in record.args)
            if (note := record.getMessage()) not in shown:
                shown.add(note)
                print(note, file=sys.stderr, flush=True)

    logger, handler = logging.getLogger("enmf"), Notes()
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


@contextlib.contextmanager
def tensorflow_hushed() -> Iterator[None]:
    """Hide TensorFlow's start-up lines, unless the user has set its log level."""
    if "tensorflow" in sys.modules or "TF_CPP_MIN_LOG_LEVEL" in os.environ:
        yield
        return
    sys.meta_path.insert(0, finder := _HushedImport())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


class _HushedImport(importlib.abc.MetaPathFinder):
    """TensorFlow writes to descriptor 2 before it reads any setting, so its import is wrapped."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = name == "tensorflow" and importlib.machinery.PathFinder.find_spec(name, path)
        if not spec:
            return None
        execute = spec.loader.exec_module

        def execute_quietly(module: ModuleType) -> None:
            os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
            gc.disable()  # The import makes a million objects, none of them garbage.
            try:
                with _standard_error_held():
                    execute(module)
                    sys.modules[name].config.list_physical_devices()  # Looks for CUDA, loudly.
            finally:
                del os.environ["TF_CPP_MIN_LOG_LEVEL"]
                gc.freeze()
                gc.enable()
            logging.getLogger(name).setLevel(logging.ERROR)

        spec.loader.exec_module = execute_quietly
        return spec


@contextlib.contextmanager
def _standard_error_held() -> Iterator[None]:
    """Drop what is written to descriptor 2, unless an error follows."""
    with tempfile.TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as real:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            shutil.copyfileobj(held, real)
            raise
        finally:
            os.dup2(real.fileno(), 2)
