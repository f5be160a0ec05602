"""The days that labels name. They are relative, because crab runs on the real clock."""

from datetime import date, timedelta
from zoneinfo import ZoneInfo

ZONE = ZoneInfo("Europe/Lisbon")
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]


def meant(label: str, today: date) -> list[date]:
    """Reads "+2", "friday" or "03-15". Said on a Friday, "friday" may be today or the next."""
    if label.startswith("+"):
        return [today + timedelta(int(label))]
    if label in WEEKDAYS:
        week = (today + timedelta(ahead) for ahead in range(8))
        return [day for day in week if WEEKDAYS[day.weekday()] == label]
    month, day = map(int, label.split("-"))
    years = (date(year, month, day) for year in (today.year, today.year + 1))
    return [next(it for it in years if it >= today)]


def is_meant(written: str, label: str, today: date) -> bool:
    if label == "none":
        return not written
    return written[:10] in [day.isoformat() for day in meant(label, today)]
