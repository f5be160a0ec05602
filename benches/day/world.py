"""An invented owner's calendar, contacts, mail and notes. Days count from today, since crab runs on the real clock."""

import time
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from servers import OWNER, Servers, calendar

ZONE = ZoneInfo("Europe/Lisbon")
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
GUEST = f"ORGANIZER:mailto:{OWNER}\nATTENDEE;CN=Priya Nair:mailto:priya@example.net"
# The title, the day, the hour, and more lines. Lunch is never on a Friday, so that it can move there.
EVENTS = [
    ("Lunch with Ana", "wednesday", 13, "LOCATION:Tasca do Rio"),
    ("Lunch with Bruno", "tuesday", 13, ""),
    ("Budget review", "+1", 10, GUEST),
    ("Piano lesson", "+1", 17, "RRULE:FREQ=WEEKLY"),
    ("Car inspection", "+3", 9, ""),
    ("Dentist", "-200", 11, ""),
    ("Dentist", "-41", 15, "LOCATION:Clínica Sorriso"),
    ("Dentist", "+20", 9, ""),
    ("Haircut", "-12", 18, ""),
    ("Call with Ana", "+0", 22, ""),
    ("Choir", "+0", 22, ""),
]
CARDS = [
    "FN:Ana Silva\nN:Silva;Ana;;;\nTEL:+351 910 000 111\nEMAIL:ana@example.net",
    "FN:Rui Costa\nN:Costa;Rui;;;\nTEL:+351 910 000 222\nEMAIL:rcosta@example.com",
    "FN:Marta Reis\nN:Reis;Marta;;;\nADR:;;Rua das Flores 12;Porto;;;\nEMAIL:marta@example.net",
]
# The other party, whether the owner wrote it, hours ago, the subject, the text, and the mail that it answers.
MAILS = [
    ("Rui Costa <rcosta@example.com>", True, 70, "The boiler", "The boiler is leaking again. Can someone come?", None),
    (
        "Rui Costa <rcosta@example.com>",
        False,
        20,
        "Re: The boiler",
        "A plumber will come on Monday at 9. Will you be in?",
        0,
    ),
    ("Marta Reis <marta@example.net>", True, 50, "Weekend in Porto", "Could I stay with you in March?", None),
    ("Rail Tickets <noreply@example.com>", False, 30, "Your booking", "Lisbon to Faro. Booking code QX7Z42.", None),
]
NOTES = {
    "people/Ana Silva.md": "---\nrelation: sister\n---\n",
    "people/Rui Costa.md": "---\nrelation: landlord\n---\n",
    "memory/facts/Ana is allergic to peanuts.md": '---\nabout: ["[[Ana Silva]]"]\n---\nAna is allergic to peanuts.\n',
    "memory/facts/My landlord is Rui Costa.md": '---\nabout: ["[[Rui Costa]]"]\n---\nMy landlord is Rui Costa.\n',
    "memory/tasks/Renew the passport.md": "---\ntype: task\n---\nRenew the passport.\n",
}


def day(label: str) -> date:
    """Reads "+2", "-40" or "friday", which is the first after today."""
    today = datetime.now(ZONE).date()
    if label in WEEKDAYS:
        return today + timedelta((WEEKDAYS.index(label) - today.weekday() - 1) % 7 + 1)
    return today + timedelta(int(label))


def start(label: str, clock: str) -> str:
    """As `crab agenda --json` gives it."""
    return datetime.fromisoformat(f"{day(label)}T{clock}").replace(tzinfo=ZONE).isoformat()


def put_calendar(servers: Servers) -> None:
    events = []
    for number, (title, label, hour, more) in enumerate(EVENTS):
        begin = datetime.fromisoformat(start(label, f"{hour:02}:00")).astimezone(UTC)
        events.append(f"UID:{number}\nSUMMARY:{title}\nDTSTART:{begin:%Y%m%dT%H%M%SZ}\nDURATION:PT1H\n{more}".strip())
    servers.put("personal/", calendar(events))


def put_contacts(servers: Servers) -> None:
    cards = [CARDS[0], CARDS[1], f"{CARDS[2]}\nBDAY:{day('+3').replace(year=1988)}"]
    servers.put(
        "people/", "".join(f"BEGIN:VCARD\nVERSION:3.0\nUID:{at}\n{it}\nEND:VCARD\n" for at, it in enumerate(cards))
    )


def put_mail(servers: Servers) -> None:
    for number, (other, is_own, hours, subject, text, parent) in enumerate(MAILS):
        ends = f"From: {OWNER}\nTo: {other}" if is_own else f"From: {other}\nTo: {OWNER}"
        thread = "" if parent is None else f"In-Reply-To: <{parent}@example.org>\n"
        mail = f"{ends}\nSubject: {subject}\nMessage-ID: <{number}@example.org>\n{thread}\n{text}\n"
        servers.deliver(".Sent" if is_own else "", str(number), mail, time.time() - hours * 3600)


def put_notes(servers: Servers) -> None:
    for name, text in NOTES.items():
        (servers.home / "workspace" / name).write_text(text)
