"""Numbers in sentences."""


def counted(number: int, noun: str = "") -> str:
    """Such as "1 step" and "1,200 steps"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}" if noun else f"{number:,}"
