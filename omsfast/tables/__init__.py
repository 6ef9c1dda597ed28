"""Tables that people keep in spreadsheets: reading them as saved, and writing them safely.

`cells` turns a file into rows of text, and `names` finds the row that a name stands for. `labels`
and `numbers` use both to read a table of classes, and one of features or distances.
"""
