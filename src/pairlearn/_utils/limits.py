"""The sizes past which an input is refused. docs/reference/formats.md states them."""

from pairlearn._utils.errors import InputError

# Tables
COLUMNS = 50_000
CELL_LENGTH = 1_000_000
EMBEDDED_LENGTH = 100_000
"""In characters. The rest of a longer text is not embedded."""
IMAGE_BYTES, IMAGE_PIXELS = 2**28, 80_000_000
NESTING = 32
"""The depth of lists and records within a cell."""
COUNT = 1e100
"""Of a count or a weight."""
NAMED_CLASSES = 100
"""Past this, the number of classes is not taken from the labels."""
_SMALL_EXTENT, _EMPTINESS = 5_000_000, 50

# Packed files and model files
UNPACKED_GZIP = UNPACKED_MODEL = 2**31
UNPACKED_WORKBOOK = 2**30
MODEL_WIDTH = 2**24
MANIFEST = 2**28
PACKING, SMALL = 250, 2**26
"""Past SMALL bytes, a file may unpack to PACKING times its size. Real tables reach about 20."""

# Asking and collecting
SUGGESTED = 5_000_000
STUDIED, CONCURRENCY = 1_000_000, 512
"""The items of one study, and the calls to a model that are in flight at once."""
PAGES, ROSTER = 100, 10_000
"""Of one PDF or TIFF file, and the judges who are invited."""
INSTRUCTIONS = TRANSLATION = 200_000
"""In bytes."""
JUDGE_NAME, COMMENT = 100, 2_000
"""In characters."""
REQUEST_BODY = REQUEST_HEAD = 2**16
JUDGE_RATE, ADDRESS_RATE = (1_200, 20), (5_000, 500)
NEWCOMER_RATE, WRONG_LINK_RATE = (1_000, 2), (200, 5)
"""Requests to `collect`: so many at once, and so many a second after those."""

# Leaderboards
RANKED, LEADERBOARDS = 5_000, 1_000
"""The items of one leaderboard, whose covariance is dense, and the categories that have one."""
SEGMENTS, CLUSTER_COLUMNS = 10, 3
"""A leaderboard's errors pass over the answers once for each subset of its columns of clusters."""
GRADES = 100

# Plans
PLANNED, DESIGNS = 10**12, 100
"""The items or pairs of one design, and the numbers of pairs, or of labels, that one plan tries."""


def most_unpacked(packed: int, limit: int) -> int:
    """Return the size to which a file of `packed` bytes may unpack."""
    return min(limit, max(SMALL, PACKING * packed))


def too_large(packed: int, limit: int) -> str:
    """Say which limit something has passed, if it unpacks to more than `most_unpacked`."""
    if most_unpacked(packed, limit) == limit:
        return f"it unpacks to more than the limit of {limit // 2**20:,} MiB"
    return f"it unpacks to more than the limit of {PACKING} times its size"


def check_columns(n_columns: int, source: str) -> None:
    if n_columns > COLUMNS:
        raise InputError(
            f"{source} has more than the limit of {COLUMNS:,} columns. Keep fewer, or pass the "
            "features as an array in Python."
        )


def check_extent(n_rows: int, n_columns: int, n_filled: int, source: str) -> None:
    """Refuse a table whose few cells are so scattered that the empty ones would fill memory."""
    check_columns(n_columns, source)
    if n_rows * n_columns > max(_SMALL_EXTENT, _EMPTINESS * n_filled):
        raise InputError(
            f"{source} spreads {n_filled:,} cells over {n_rows:,} rows and {n_columns:,} columns, "
            f"past the limit of {_EMPTINESS} empty cells for each. Remove any that lie far from "
            "the table."
        )


def long_cell(place: str) -> InputError:
    return InputError(
        f"{place}: a cell is longer than the limit of {CELL_LENGTH:,} characters. Shorten it, or "
        "look for a quotation mark that is never closed."
    )
