"""Find where a texture occurs in an image.

`locator.py` compares a sample with every window of the image, and picks the best regions.
`windows.py` describes those windows from one filtering of the image. `reading.py` opens the inputs,
and `drawing.py` shows a result.
"""
