"""Put the endpoints and the page behind their guards, and listen."""

import ipaddress
import socket
from collections.abc import Sequence

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.trustedhost import TrustedHostMiddleware

from omsfast import __version__
from omsfast.errors import InputError, OmsfastError
from omsfast.web import api, page, queues
from omsfast.web.deadline import Deadline
from omsfast.web.service import NotFoundError, Service

_MOST_CONNECTIONS = 128  # each may hold an upload
_SHOWN_FAULTS = 5
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "connect-src 'self'",
    "img-src 'self' data:",
    "style-src 'self'",
    "style-src-attr 'unsafe-inline'",  # a card carries its angle there
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)
_HEADERS = [
    ("Content-Security-Policy", "; ".join(_POLICY)),
    ("Cross-Origin-Resource-Policy", "same-origin"),  # other sites cannot embed the images
    ("X-Content-Type-Options", "nosniff"),
]


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family)
    # Connections inherit this. Without it, each answer's body waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def url_of(listener: socket.socket) -> str:
    return f"http://{_host_of(listener)}:{listener.getsockname()[1]}"


def server_for(
    service: Service, listener: socket.socket, names: Sequence[str], seconds: float
) -> uvicorn.Server:
    """Start it with `run([listener])`. `names` are further Host names to answer to.

    A request is answered within `seconds`, if only by a refusal.
    """
    app = FastAPI(
        title="omsfast",
        version=__version__,
        summary="Search one index of textures or photos. Nothing here changes it.",
        docs_url=None,  # both stock pages load their scripts from a CDN
        redoc_url=None,
        max_body_size=service.limits.max_upload_bytes,
        exception_handlers={
            RequestValidationError: _invalid,
            OmsfastError: _failed,
            MemoryError: _failed,
        },
    )
    # A site whose name has been pointed at this machine must not get to read from it.
    if is_loopback(listener) or names:
        hosts = ["localhost", _host_of(listener), *names]
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False)
    queues.attach(app, service)
    app.include_router(api.router)
    app.include_router(page.router)
    config = uvicorn.Config(
        Deadline(app, seconds),
        headers=_HEADERS,
        limit_concurrency=_MOST_CONNECTIONS,
        log_level="warning",
        access_log=False,
        ws="none",
    )
    return uvicorn.Server(config)


def _host_of(listener: socket.socket) -> str:
    address = listener.getsockname()[0]
    return f"[{address}]" if listener.family == socket.AF_INET6 else address


async def _invalid(_: Request, error: RequestValidationError) -> api.Answer:
    """The stock answer quotes the input, and fails on a NaN or an image there."""
    faults = (
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
        for fault in error.errors()[:_SHOWN_FAULTS]
    )
    return api.Answer({"detail": "; ".join(faults)}, 422)


async def _failed(_: Request, error: Exception) -> api.Answer:
    """What is not the request's fault is the index's or the machine's, and may pass."""
    status = (
        404 if isinstance(error, NotFoundError) else 422 if isinstance(error, InputError) else 503
    )
    return api.Answer({"detail": str(error) or "out of memory"}, status)
