"""Make the weights of the surface network from a seed. This is not part of the installed package.

Start at `__main__.py`. The data is drawn: `shapes.py` and `layers.py` make random patterns,
`surfaces.py` mixes them into materials, `camera.py` photographs those, and `views.py` gathers the
photographs. `stages.py` then trains the network of `model.py`, whose costly part is in
`point_layers.py`.
"""
