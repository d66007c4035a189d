"""The names of the palette's colours, for putting rules into words."""

_NAMES = "white silver grey slate charcoal black magenta pink red blue sky yellow orange maroon green purple"


def colour_name(colour: int) -> str:
    return _NAMES.split()[colour]


def colour_names(colours: int) -> str:
    """Of a set, as a bit mask. Anything past the palette is the frame's edge."""
    names = [*_NAMES.split(), "the edge"]
    return " and ".join(name for colour, name in enumerate(names) if colours >> colour & 1)
