"""K-means under the OMS distance: starts (`seeding.py`), the assignment, and the iteration."""
