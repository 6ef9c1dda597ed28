"""Divide an image into regions: by edges, by grey level, or by texture."""
