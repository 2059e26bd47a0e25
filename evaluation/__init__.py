"""Measures page extraction and passage selection on a folder of public data. See docs/pages.md."""
