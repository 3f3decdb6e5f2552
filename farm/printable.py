"""Text from outside, made safe for one line of a terminal or a file."""


def printable(text: str) -> str:
    """A space in place of each line break, control character and invisible mark."""
    return "".join(each if each.isprintable() else " " for each in text)
