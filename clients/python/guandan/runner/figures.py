"""Figures as people read them. A half goes to the even digit, here and in the web client's `words/index.ts`."""

from decimal import Decimal


def fixed(value: float, places: int = 0) -> str:
    return f"{_decimal(value):z.{places}f}"


def signed(value: float, places: int = 0) -> str:
    text = fixed(value, places)
    return f"+{text}" if Decimal(text) > 0 else text


def percent(share: float, places: int = 0) -> str:
    return f"{_decimal(share):.{places}%}"


def interval(low: float, high: float) -> str:
    return f"{signed(low)} to {signed(high)}"


def _decimal(value: float) -> Decimal:
    """A float's last digits are dropped, since they would decide which way a half such as 0.545 goes."""
    return Decimal(f"{value:.12g}")
