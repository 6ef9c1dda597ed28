"""The page for people. Its script, in `web/static`, asks for galleries and shows them as they come.

`files.py` serves the page itself. The galleries are those of searches (`searches.py`), of the whole
index (`overviews.py`), and of one item at a large size (`closeup.py`). `layout.py` holds what they
share.
"""

from fastapi import APIRouter

from omsfast.web.page import closeup, files, overviews, searches

router = APIRouter(include_in_schema=False)
router.include_router(files.router)
for _galleries in closeup, overviews, searches:
    router.include_router(_galleries.router, prefix="/gallery")
