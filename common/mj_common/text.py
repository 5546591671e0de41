"""The text of a file that somebody else saved."""

import json


def text_of(data: bytes) -> str:
    """From UTF-8, UTF-16 or UTF-32, with or without a BOM. A broken byte becomes U+FFFD."""
    return data.decode(json.detect_encoding(data), "replace")
