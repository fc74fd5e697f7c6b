"""Units of length, as files spell them."""

# For a grid with no spacing, in formats that have no word of their own for it.
PIXEL = "pixel"
UNIT_KEY = "priorseg_unit"
