"""The colours of structures, in pictures and in files."""

# Okabe and Ito's colours, which colour-blind readers can tell apart, brightest on grey first.
_COLOURS = ("#E69F00", "#56B4E9", "#009E73", "#F0E442", "#CC79A7", "#D55E00", "#0072B2")


def colour(number: int) -> str:
    """The colour of the structure in this place of a list, counted from 0."""
    return _COLOURS[number % len(_COLOURS)]


def rgb(number: int) -> list[int]:
    return list(bytes.fromhex(colour(number)[1:]))
