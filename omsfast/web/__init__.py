"""Serve one index over HTTP.

`server.py` puts the JSON endpoints (`api.py`, with `schemas.py` and `vectors.py`) and the `page`
behind their guards (`deadline.py`, `queues.py`). They call `service.py` for searches and pictures,
and `surveys.py` for work on the whole index. Neither of those knows of HTTP.
"""
