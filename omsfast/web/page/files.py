"""The page's own files."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import FileResponse

from omsfast.report.markup import STYLE_SHEET

_STATIC = Path(__file__).parents[1] / "static"
_FILES = {path.name: path for path in [*_STATIC.iterdir(), STYLE_SHEET]}
# The system's own table is not asked: Windows may call a script plain text, which no browser runs.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}

router = APIRouter()


@router.get("/")
async def page() -> FileResponse:
    return await static("index.html")


@router.get("/gallery/limits")
async def limits(request: Request) -> dict[str, int]:
    """So that the page need not send a file to learn that it is too large."""
    return request.app.state.service.limits._asdict()


@router.get("/static/{name}")
async def static(name: str) -> FileResponse:
    if name not in _FILES:
        raise HTTPException(404)
    path = _FILES[name]
    # A script from before an upgrade would not fit the galleries.
    return FileResponse(path, headers={"Cache-Control": "no-cache"}, media_type=_TYPES[path.suffix])
