"""A limit on the time from a request's headers to the start of its answer."""

import asyncio

from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class Deadline:
    """Answers for a request that is late, whether it is still arriving, waiting or at work.

    A thread cannot be stopped, so work that has begun goes on, and keeps its turn in its queue.
    """

    def __init__(self, app: ASGIApp, seconds: float) -> None:
        self.app = app
        self.seconds = seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        refusal: asyncio.Task[None] | None = None

        def refuse() -> None:
            nonlocal refusal
            detail = f"the request took more than the limit of {self.seconds:g} seconds"
            answer = JSONResponse({"detail": detail}, 503, {"Connection": "close"})
            refusal = asyncio.create_task(answer(scope, receive, send))

        async def send_if_in_time(message: Message) -> None:
            timer.cancel()
            if refusal is None:
                await send(message)

        timer = asyncio.get_running_loop().call_later(self.seconds, refuse)
        try:
            await self.app(scope, receive, send_if_in_time)
        finally:
            timer.cancel()
            if refusal is not None:
                await refusal
