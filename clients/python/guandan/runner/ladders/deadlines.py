"""Reads a deadline as people type it, and refuses one that could mean two times."""

import re
import unicodedata
from datetime import UTC, date, datetime, time, timedelta, timezone
from typing import Final

_MONTHS: Final = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_END_OF_DAY: Final = time(23, 59, 59)
_YEARS: Final = range(2000, 2200)
_EXAMPLE: Final = "should be a date, perhaps with a time and an offset, such as 2030-01-31 or 2030-01-31 18:00 +08:00"

_WEEKDAY: Final = re.compile(r"\b(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?\b|(星期|周)[一二三四五六日天]")
_TIME: Final = re.compile(
    r"""(?P<before>上午|下午|晚上)?\s*(?<![\d.:])(?P<hour>\d{1,2})
    (?:[:点时](?P<minute>\d\d)分?(?::?(?P<second>\d\d)秒?(?:\.\d+)?)?|[点时]|(?=\s*[ap]\.?m\b))
    \s*(?:(?P<after>[ap])\.?m\b\.?)?
    \s*(?P<utc>z|utc|gmt)?\s*(?:(?P<sign>[-+])(?P<hours>\d{1,2}):?(?P<minutes>\d\d)?)?""",
    re.VERBOSE,
)
_FILLER: Final = re.compile(r"(?<=\d)(st|nd|rd|th|t)\b|\b(at|of)\b|[-/.,()年月日号]")


def read_deadline(value: object) -> datetime:
    """With no offset it is in this machine's time zone, and a date alone is the end of that day.

    Raises `ValueError`, with a message that follows the name of the key.
    """
    if isinstance(value, str):
        value = _from_text(unicodedata.normalize("NFKC", value[:100]).lower())
    if not isinstance(value, date) or value.year not in _YEARS:
        raise ValueError(_EXAMPLE)
    return (value if isinstance(value, datetime) else datetime.combine(value, _END_OF_DAY)).astimezone()


def shown_time(moment: datetime) -> str:
    """In this machine's time zone, with the month in words so that nobody can misread it."""
    return moment.astimezone().strftime("%a %d %b %Y %H:%M:%S %z")


def _from_text(text: str) -> datetime:
    found = _TIME.search(text := _WEEKDAY.sub(" ", text))
    days = _possible_days(_FILLER.sub(" ", _TIME.sub(" ", text, count=1)).split())
    if len(days) > 1:
        first, second = sorted(days)
        raise ValueError(f"could be on two days: write {first} ({first:%d %B}) or {second} ({second:%d %B})")
    try:
        return datetime.combine(days.pop(), _time_of(found) if found else _END_OF_DAY)
    except (KeyError, ValueError):
        raise ValueError(_EXAMPLE) from None


def _possible_days(words: list[str]) -> set[date]:
    if len(words) == 1 and re.fullmatch(r"\d{8}", words[0]):
        words = [words[0][:4], words[0][4:6], words[0][6:]]
    if len(words) != 3:
        return set()
    first, second, third = words
    orders = (
        [(first, second, third)] if re.fullmatch(r"\d{4}", first) else [(third, first, second), (third, second, first)]
    )
    days = set()
    for year, month, day in orders:
        named = [number for number, name in enumerate(_MONTHS, 1) if len(month) >= 3 and name.startswith(month)]
        try:
            days.add(date(int(year), named[0] if named else int(month), int(day)))
        except (ValueError, OverflowError):
            continue
    return {day for day in days if day.year in _YEARS}


def _time_of(found: re.Match[str]) -> time:
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    zone = UTC if found["utc"] else None
    if found["sign"]:
        offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
        zone = timezone(offset if found["sign"] == "+" else -offset)
    if (hour, minute, second) in ((24, 0, 0), (12, 0, 0) if found["before"] == "晚上" else None):
        return _END_OF_DAY.replace(tzinfo=zone)
    if (half := found["after"] or found["before"]) and hour <= 12:
        hour = hour % 12 + (0 if half in ("a", "上午") else 12)
    return time(hour, minute, second, tzinfo=zone)
