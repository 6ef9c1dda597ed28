"""Requests wait their turn for the service, which bounds the memory that they use together.

Each kind of work has its own queue, so that slow work never holds up a search.
"""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Request

from omsfast.runtime.blocks import thread_count
from omsfast.web.service import Service


def attach(app: FastAPI, service: Service) -> None:
    app.state.service = service
    app.state.queues = {
        "search": asyncio.Semaphore(thread_count(None)),
        "pictures": asyncio.Semaphore(1),  # an indexed image may have 250 megapixels
        "surveys": asyncio.Semaphore(1),
    }


def _after_queue(name: str) -> Any:
    async def wait(request: Request) -> AsyncIterator[Service]:
        async with request.app.state.queues[name]:
            if await request.is_disconnected():  # its client has left, or its time ran out
                raise HTTPException(503)
            yield request.app.state.service

    # The turn ends with the work, however slowly the client reads the answer.
    return Depends(wait, scope="function")


ForSearch = Annotated[Service, _after_queue("search")]
ForPictures = Annotated[Service, _after_queue("pictures")]
ForSurveys = Annotated[Service, _after_queue("surveys")]
