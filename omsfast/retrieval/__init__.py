"""Fuse descriptors into one distance, rank by it, and learn from labels. It knows of no index."""
