"""Dates and times as people write them, as seconds since 1970."""

import polars as pl

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: str(number)
    for number, name in enumerate(_NAMES.split(), start=1)
    for length in (3, 4, len(name))
}
_PARTS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<a>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<mark>[-/ ]|\. ?)"
    r"(?<b>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/ ]|[.,] ?)(?<c>[0-9]{1,4})"
    r"(?:(?:t|,? +)(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9](?:\.[0-9]+)?))?\s?(?<half>am|pm)?"
    r" ?(?:z|utc|gmt)?(?:(?<east>[-+])(?<hours>[0-9]{2}):?(?<minutes>[0-9]{2})?)?)?$"
)
_NEXT_CENTURY = 40
"""A two-digit year below this is in the 2000s."""


def read_dates(text: pl.Series) -> pl.DataFrame:
    """Return each cell's seconds under either order, in the columns DAY_FIRST and MONTH_FIRST.

    A value is null where the cell is no date in that order. A time with no zone is in UTC.
    """
    parts = text.str.to_lowercase().str.extract_groups(_PARTS).struct.unnest()
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    named = a.is_in(list(_MONTHS)) | b.is_in(list(_MONTHS))
    # 1.2.10 is a version and 1 2 2020 a list. No country puts the month first between points.
    dotted = pl.col("mark").str.starts_with(".")
    padded = (a.str.len_bytes() == 2) & (b.str.len_bytes() == 2)
    sound = named | ((pl.col("mark") != " ") & (~dotted | padded | (c.str.len_bytes() == 4)))
    fixed = (
        pl.when(a.str.contains("^[0-9]{4}$"))
        .then(pl.when(named | (pl.col("mark") != " ")).then(_midnight(a, b, c)))
        .when(a.is_in(list(_MONTHS)))
        .then(_midnight(c, a, b))
        .when(~sound)
        .then(None)
        .when(named | dotted)
        .then(_midnight(c, b, a))
    )
    return parts.select(
        (fixed.otherwise(_midnight(c, b, a)) + _time()).alias(DAY_FIRST),
        (fixed.otherwise(_midnight(c, a, b)) + _time()).alias(MONTH_FIRST),
    )


def _midnight(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    century = pl.when(year < str(_NEXT_CENTURY)).then(pl.lit("20")).otherwise(pl.lit("19"))
    year = pl.when(year.str.len_bytes() == 2).then(century + year).otherwise(year)
    iso = pl.concat_str(year, month.replace(_MONTHS), day, separator="-")
    iso = iso.str.extract("^([0-9]{4}-[0-9]{1,2}-[0-9]{1,2})$")
    return iso.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int32).cast(pl.Float64) * 86_400


def _time() -> pl.Expr:
    hour, minute, second, hours, minutes = (
        pl.col(name).cast(pl.Float64).fill_null(0)
        for name in ("hour", "minute", "second", "hours", "minutes")
    )
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    ahead = (60 * hours + minutes) * pl.when(pl.col("east") == "-").then(-1).otherwise(1)
    return 60 * (60 * hour + minute - ahead) + second
