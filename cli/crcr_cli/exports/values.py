"""An export's numbers and times, in the spellings that databases and spreadsheets give them."""

import re
from collections import Counter
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from dateutil import parser

from crcr.core.times import DAY

NULLS = frozenset(("", "\\n", "null", "none", "nan", "n/a", "na", "-", "ᴺᵁᴸᴸ".lower()))

_LATEST = datetime(2100, 1, 1, tzinfo=UTC).timestamp()
_LONGEST = 365 * DAY
_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001
_NUMERIC_DATE = re.compile(r"([0-9]{1,2})([/.-])([0-9]{1,2})\2(?:[0-9]{4}|[0-9]{2})(?![0-9])")
_GROUPED = re.compile(r"[0-9]{1,3}(?:[,. '\u00a0\u202f][0-9]{3})+")
# As days since 1900, which is how a spreadsheet shows a date in a cell that has lost its format.
_SERIAL_OF_EPOCH = 25_569
# Values against the file's convention are slips up to those of one row, or one for each hundred rows.
_SLIPS = 3
_ROWS_PER_SLIP = 100


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


class Decimal(StrEnum):
    POINT = "point"
    COMMA = "comma"


class StartAgain(Exception):
    """A value has shown how the file writes its dates or numbers, and earlier ones may have been misread."""


class Spelling:
    """Learns a file's conventions from the values that leave no doubt. Each method raises ValueError."""

    def __init__(self, dates: DateOrder | None, decimal: Decimal | None) -> None:
        self.dates = dates
        self.decimal = decimal
        self._settled: set[type] = {type(given) for given in (dates, decimal) if given}
        self.start()

    def start(self) -> None:
        """Forgets all but the conventions."""
        self._shown: Counter[DateOrder | Decimal] = Counter()
        self.may_group_by_dots = False
        self.has_seen_point = False
        self.unclear_date: str | None = None
        self.unclear_number: str | None = None
        self.lacks_seconds = False

    def note_separator(self, separator: str) -> None:
        """Where commas part the cells, a dot is a decimal point."""
        self.may_group_by_dots = separator != ","

    def reconsider(self) -> None:
        """Once all is read. Raises StartAgain if the value that it learnt from was the odd one."""
        if self.dates and self._is_outnumbered(self.dates):
            (self.dates,) = set(DateOrder) - {self.dates}
            raise StartAgain
        if self.decimal and self._is_outnumbered(self.decimal):
            self.decimal = Decimal.POINT
            raise StartAgain

    def is_mixed(self, rows: int) -> bool:
        """If so, the values that fit either convention may have been misread."""
        against = (self._against(convention) for convention in (self.dates, self.decimal) if convention)
        return any(count > max(_SLIPS, rows // _ROWS_PER_SLIP) for count in against)

    def _against(self, convention: DateOrder | Decimal) -> int:
        return sum(self._shown[other] for other in type(convention) if other is not convention)

    def _is_outnumbered(self, convention: DateOrder | Decimal) -> bool:
        if type(convention) in self._settled or self._against(convention) <= self._shown[convention]:
            return False
        self._settled.add(type(convention))
        return True

    def time(self, value: Any) -> float | None:
        try:
            time = datetime.fromisoformat(value)
            seconds = (time - _EPOCH).total_seconds() if time.tzinfo is None else time.timestamp()
            if len(value) > 18 and DAY < seconds < _LATEST:
                return seconds
        except (TypeError, ValueError):
            pass
        other = self._other_time(value)
        if other and other >= _LATEST:
            raise ValueError("a time in this century")
        return other if other and other > DAY else None

    def seconds(self, value: Any) -> float | None:
        if type(value) is float and 0 <= value < _LONGEST:
            return value
        if value is None:
            return None
        number = value if type(value) in (float, int) else self._number(value)
        if number is None or number != number:
            return None
        if not -_LONGEST < number < _LONGEST:
            raise ValueError("a number of seconds, of less than a year")
        # Two clocks can make a short time negative.
        return float(number) if number > 0 else 0.0

    def _number(self, value: Any) -> float | None:
        if not isinstance(value, str):
            raise ValueError("a number")
        text = value.strip()
        if text.lower() in NULLS:
            return None
        if "," in text:
            self._learn_from_comma(text)
        if self.decimal is Decimal.COMMA:
            if "." in text and not _GROUPED.fullmatch(text.partition(",")[0]):
                self._shown[Decimal.POINT] += 1
                raise ValueError("a number with a decimal comma, as the others in this file have")
            text = text.replace(".", "").replace(",", ".")
        elif "," in text and not _GROUPED.fullmatch(text.partition(".")[0]):
            raise ValueError("a number with a decimal point")
        if self.may_group_by_dots and self.decimal is None and re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}", text):
            self.unclear_number = self.unclear_number or text
        else:
            self.has_seen_point = self.has_seen_point or "." in text
        try:
            return float(re.sub("[, '\u00a0\u202f]", "", text))
        except ValueError:
            raise ValueError("a number") from None

    def _learn_from_comma(self, text: str) -> None:
        if not re.fullmatch("[-+0-9,. '\u00a0\u202fEe]+", text):
            raise ValueError("a number")
        if text.count(",") > 1 or text.rfind(".") > text.find(","):
            self.has_seen_point = True
        elif re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", text):
            self.unclear_number = self.unclear_number or text
        else:
            self._shown[Decimal.COMMA] += 1
            if self.decimal is None:
                self.decimal = Decimal.COMMA
                raise StartAgain

    def _other_time(self, value: Any) -> float | None:
        if value is None or (text := str(value).strip()).lower() in NULLS or text.startswith(("1970-01-01", "0000")):
            return None
        if re.fullmatch(r"[0-9]+(?:[.,][0-9]+)?", text):
            return _from_number(float(text.replace(",", ".")))
        if re.fullmatch(r"[0-9:.,]+", text) and ":" in text:
            raise ValueError(
                "a date and a time, but a spreadsheet has kept only the end of it; use the original export"
            )
        # dateutil takes `GMT+2` as POSIX does, for two hours behind. JavaScript adds the zone's name in brackets.
        text = re.sub(r"(?:GMT|UTC)(?=[+-][0-9])| \([A-Za-z ]+\)$", "", text)
        try:
            time = parser.parse(text, default=_EPOCH, dayfirst=self._is_day_first(text), tzinfos=_zone)
        except (ValueError, OverflowError):
            raise ValueError("a time such as 2026-05-04 21:23:45, in UTC or with its offset") from None
        if time.year % 100 == _EPOCH.year % 100 and "70" in text:
            return None
        if ":" not in text or time.year == _EPOCH.year:
            raise ValueError("a whole date with its time of day")
        self.lacks_seconds = self.lacks_seconds or not re.search(r"[0-9]:[0-9]{2}:[0-9]{2}", text)
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()

    def _is_day_first(self, text: str) -> bool:
        if not (match := _NUMERIC_DATE.match(text)):
            return False
        first, second = int(match[1]), int(match[3])
        shown = DateOrder.DAY_FIRST if first > 12 else DateOrder.MONTH_FIRST if second > 12 else None
        if shown:
            self._shown[shown] += 1
        if shown and self.dates and shown is not self.dates:
            raise ValueError
        if shown and self.dates is None:
            self.dates = shown
            if self.unclear_date:
                raise StartAgain
        if self.dates is None and match[2] == ".":
            return True
        if self.dates is None and first != second:
            self.unclear_date = self.unclear_date or text
        return self.dates is DateOrder.DAY_FIRST


def whole_number(value: Any) -> int | None:
    if type(value) is int and value >= 0:
        return value
    if value is None or (text := str(value).strip().removeprefix("#")).lower() in NULLS:
        return None
    if exact := in_full(text):
        return int(exact)
    digits = re.sub("[^0-9]", "", text) if _GROUPED.fullmatch(text) else re.sub("[.,]0{1,2}$", "", text)
    if not re.fullmatch("[0-9]{1,30}", digits):
        raise ValueError("a whole number")
    return int(digits)


def in_full(text: str) -> str | None:
    """The digits of a whole number such as 1.009E+03, unless some were rounded off."""
    match = re.fullmatch(r"([0-9])[.,]([0-9]{1,29})[Ee]\+?([0-9]{1,2})", text)
    if not match or (exponent := int(match[3])) > len(match[2]) or match[2][exponent:].strip("0"):
        return None
    return match[1] + match[2][:exponent]


def _from_number(number: float) -> float | None:
    if number in (0, _SERIAL_OF_EPOCH):
        return None
    if 30_000 < number < 100_000:
        return round((number - _SERIAL_OF_EPOCH) * DAY, 3)
    for per_second in 1, 1e3, 1e6, 1e9:
        if 1e9 < number / per_second < 1e10:
            return number / per_second
    raise ValueError("a time such as 2026-05-04 21:23:45")


def _zone(name: str | None, offset: int | None) -> int | None:
    """A name such as IST stands for several zones."""
    if offset is None and name not in (None, "UTC", "GMT", "Z", "z"):
        raise ValueError
    return offset
