"""Numbers and users' names, as a page or a plot shows them."""


def rounded(value: float, digits: int = 3) -> str:
    """Keep a few significant digits, with no exponent unless the size is extreme."""
    near = float(f"{value:.{digits}g}")
    return f"{near:,.15g}" if 1e-4 <= abs(near) < 1e15 else f"{near:.{digits}g}"


def percent(share: float, beside: float = 0.0) -> str:
    """Write a share, with a decimal only if it and any share `beside` it are small."""
    return f"{share:.1%}" if max(share, beside) < 0.095 else f"{share:.0%}"


def percent_range(lower: float, upper: float) -> str:
    return f"{percent(lower, upper)} to {percent(upper)}"


def short(value: float) -> str:
    """Write a tick's value in little room."""
    if abs(value) >= 1e15:
        return f"{value:.3g}"
    for size, suffix in ((1e9, "bn"), (1e6, "m")):
        if abs(value) >= size:
            return f"{value / size:.10g}{suffix}"
    return rounded(value, 10)


def label(name: object, most: int = 24) -> str:
    """Shorten a name, and show any control character as an escape."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(name)[: most + 1])
    return text if len(text) <= most else f"{text[: most - 1]}…"
