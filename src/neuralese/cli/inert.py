"""Text from somebody else's files, made unable to steer a terminal."""

_CONTROLS = {
    code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"
}


def inert(text: object) -> str:
    """Spell out control characters, which could otherwise erase a failure from the screen."""
    return str(text).translate(_CONTROLS)
