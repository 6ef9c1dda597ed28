"""The page and the sheets in Chromium. pytest collects these tests only when they are named."""
