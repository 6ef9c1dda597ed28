"""Tables that people keep in spreadsheets: reading them as saved, and writing them safely."""
