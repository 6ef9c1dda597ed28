"""Pictures and pages for people.

`cards.py` says in words what is shown of an image, and `markup.py` makes HTML of that, for the
server's page and for the sheets of `gallery.py`. `thumbnails.py` makes their pictures. `sheet.py`
and `score_plots.py` write PNG files.
"""
