"""enmf serve --load=model.keras [--port=8000]

Answers POST /recommend, /similar and /rank with JSON; /docs describes them. When the file is
replaced, the new model takes over without a pause. It needs `pip install '.[serve]'`.
"""

import contextlib
import functools
import importlib.util
import ipaddress
import logging
import os
import re
import socket
import tempfile
from pathlib import Path
from typing import Any

from enmf import registry
from enmf.cli import inputs, loading
from enmf.cli.options import Flags
from enmf.errors import InputError

logger = logging.getLogger("enmf")

_TOKEN = "ENMF_TOKEN"
_LOOPBACK_NAMES = "localhost", "127.0.0.1", "[::1]"


def define(flags: Flags) -> None:
    loading.define(flags)
    flags.add_text("host", "The address to listen on. Any but loopback needs a token.", "127.0.0.1")
    flags.add_count("port", "0 takes a free one.", 8000, least=0)
    flags.add_count("workers", "Processes, each with its own copy of the model.", 1)
    flags.add_text("token_file", f"A file with the token that callers send. Or set {_TOKEN}.")
    flags.add_switch("auth", "--noauth lets anyone who can reach the address ask.", True)


def main(flags: Flags) -> None:
    flags.require("load")
    inputs.check_files(flags)
    token, local = _token(flags), _is_loopback(flags.host)
    if flags.auth and token is None and not local:
        raise InputError(
            f"anyone who can reach {flags.host} could ask for any user's lists: set {_TOKEN} or "
            "--token_file, or pass --noauth"
        )
    if not all(map(importlib.util.find_spec, ["fastapi", "uvicorn", "prometheus_client"])):
        raise InputError("enmf serve needs the serve extra: pip install '.[serve]'")
    # A web page could otherwise point a name of its own at loopback, and read the answers.
    hosts = [*_LOOPBACK_NAMES, flags.host] if flags.auth and token is None else None
    loading.ranker(flags)  # A bad file is one line here, and not a traceback in each worker.
    with contextlib.ExitStack() as stack:
        if flags.workers > 1:  # Before prometheus_client is imported, which reads it.
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="enmf-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        _run(flags, functools.partial(_worker_app, flags.load, flags.model, token, hosts))


def _run(flags: Flags, make_app: Any) -> None:
    import uvicorn
    from uvicorn.supervisors import Multiprocess

    family = socket.AF_INET6 if ":" in flags.host else socket.AF_INET
    try:
        listener = socket.create_server((flags.host, flags.port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {flags.host}, port {flags.port}: {error}") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        options = {"workers": flags.workers, "log_level": "warning", "access_log": False}
        config = uvicorn.Config(make_app, factory=True, proxy_headers=False, **options)
        host = f"[{flags.host}]" if family == socket.AF_INET6 else flags.host
        logger.info("Serving %s at http://%s:%d", flags.load, host, listener.getsockname()[1])
        if flags.workers == 1:
            uvicorn.Server(config).run([listener])
        else:
            Multiprocess(config, [listener]).run()


def _worker_app(path: str, own_class: str | None, token: str | None, hosts: Any) -> Any:
    from enmf.serving.server.app import create_app

    if own_class is not None:
        loading.check_name(own_class)
        registry.model_class(own_class)
    # Notes on single requests, such as unknown items, would flood the log.
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.handlers[0].addFilter(lambda record: record.module == "watched")
    logger.setLevel(logging.INFO)
    return create_app(path, token, hosts)


def _token(flags: Flags) -> str | None:
    if not flags.auth:
        flags.forbid(["token_file"], "with --noauth")
        return None
    if flags.token_file is None and _TOKEN not in os.environ:
        return None
    path = flags.token_file
    token = (os.environ[_TOKEN] if path is None else Path(path).read_text("latin-1")).strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise InputError(f"{path or _TOKEN} must hold a token: ASCII text without spaces")
    return token


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
