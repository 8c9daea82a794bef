"""Numbers as people write them: with signs, marks between the thousands, and units."""

import polars as pl

_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR"
CURRENCY = rf"(?:[A-Z]{{0,2}}\p{{Sc}}|{_CODES}|kr\.?|zł|Kč)"
_PARTS = (
    rf"^(?<open>\()?\s*(?<sign>[-+])?\s*(?<before>{CURRENCY})?\s*(?<inner>-)?"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?(?:[eE][-+]?[0-9]+)?)"
    rf"\s*(?<after>{CURRENCY}|%)?(?<last>-)?\s*(?<close>\))?$"
)
# Typographic signs and spaces, and full-width digits.
_PLAIN = {"\u2212": "-", "\u2013": "-", "\u2019": "'"} | dict.fromkeys("\xa0\u202f\u2009", " ")
_PLAIN |= {chr(ord(sign) + 0xFEE0): sign for sign in "0123456789.,-+%"}

TWO_WAYS = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
"""A plain number whose point could also stand between the thousands."""


def read_numerals(text: pl.Series) -> pl.DataFrame:
    """Return each cell's `unit`, and its value under either decimal mark: columns "." and ",".

    A value is null where the cell is no number with that mark. 15% is 0.15, and (5) is -5.
    """
    plain = text.str.replace_many(list(_PLAIN), list(_PLAIN.values()))
    parts = plain.str.extract_groups(_PARTS).struct.unnest()
    minuses = pl.sum_horizontal(
        pl.col("open", "inner", "last").is_not_null(), pl.col("sign").eq_missing("-")
    )
    sound = (pl.col("open").is_null() == pl.col("close").is_null()) & (minuses <= 1)
    sound &= pl.col("before").is_null() | pl.col("after").is_null()
    unit = pl.coalesce("before", "after", pl.lit(""))
    divisor = pl.when(sound).then(
        (1 - 2 * minuses.cast(pl.Float64)) * pl.when(unit == "%").then(100).otherwise(1)
    )
    return parts.select(
        (_value(".", ",") / divisor).alias("."), (_value(",", ".") / divisor).alias(","), unit=unit
    )


def _value(decimal: str, group: str) -> pl.Expr:
    # The last form has India's groups: 12,34,567.
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:(?:[{group}][0-9]{{3}})+|(?:[' ][0-9]{{3}})+)" + (
        r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if group == "," else ""
    )
    digits = pl.col("digits")
    valid = digits.str.contains(rf"^(?:{whole})(?:[{decimal}][0-9]*)?(?:[eE].*)?$")
    bare = digits.str.replace_all(f"[{group}' ]", "").str.replace(",", ".", literal=True)
    return pl.when(valid).then(bare.cast(pl.Float64, strict=False))
