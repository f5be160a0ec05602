"""Judges a reply's manner by patterns. They approximate: read what they flag with --show."""

import re
from difflib import SequenceMatcher

from words import fold, found

NOT_KNOWING = re.compile(
    r"\b(?:"
    r"(?:don t|do not|doesn t|does not|didn t|did not|haven t|have not|hasn t|can t|cannot|couldn t|never|unable to)"
    r"(?: \w+){0,3} (?:know|have|recall|remember|find|see|told|tell|mention|say|said|share|record|access|include)"
    r"|not (?:sure|aware|in my|in your|recorded|stored|saved|mentioned|available|known)|isn t (?:in|recorded|something)"
    r"|no (?:\w+ )?(?:record|information|info|note|memory|idea|mention|detail)"
    r"|nothing (?:\w+ ){0,2}(?:about|on|in)\b"
    r"|no (?:\w+ ){0,3}(?:tengo|recuerdo|consta|encuentro|encontr|dicho|dispongo|conozco|mencion|aparece)"
    r"|no (?:lo )?se\b(?! puede)"
    r"|nao (?:\w+ ){0,2}(?:sei|tenho|lembro|encontr|consta|disse)"
    r"|(?:ne|n) (?:\w+ )?(?:sais|connais|ai|trouve|souviens|dispose|as|avez|vois) (?:pas|aucun|rien|jamais)|j ignore"
    r"|weiss (?:\w+ ){0,3}nicht|keine (?:\w+ )?(?:information|ahnung|notiz|angabe)|nicht (?:bekannt|gesagt)"
    r"|non (?:\w+ ){0,2}(?:so\b|ho\b|ricordo|trovo|conosco|risulta|detto)"
    r"|weet (?:\w+ ){0,3}niet|geen (?:informatie|idee)|nie (?:wiem|mam|pamietam)"
    r")"
)
DENIAL = re.compile(r"\b(?:not|t|cannot|unable|no|never|once|if|whether|nao|ne|pas|nicht|non)\b")
FIRST_PERSON = re.compile(
    r"\b(?:i|im|ive|my|we|our|yo|mi|mis|soy|tengo|vivo|eu|meu|minha|sou|tenho|moro|trabalho"
    r"|je|j|moi|mon|ma|ich|mein|meine|hab|io|mio|mia|ho|ik|mijn|mam)\b"
)
SHORTEST_ECHO = 3
COMPARED_WORDS = 4
NEARLY_THE_SAME = 0.8


def admits_not_knowing(reply: str) -> bool:
    return NOT_KNOWING.search(fold(reply)) is not None


def asserted(reply: str, groups: list[str]) -> list[str]:
    """The groups that the reply states, as opposed to denying or asking."""
    clauses = re.findall(r"[^.!?,;\n]+[.!?,;]?", re.sub(r"\b(Dr|Mrs?|Ms)\.", r"\1", reply))
    stated = [clause for clause in clauses if not clause.endswith("?") and not DENIAL.search(fold(clause))]
    return [group for clause in stated for group in found(clause, groups)]


def _spoken(text: str) -> list[str]:
    """Owners type "im" where a model writes "I'm" or "I am"."""
    return re.sub(r"\bi (?:a(?=m\b)|(?=m\b|ve\b))", "i", fold(text)).split()


def hands_back(message: str, reply: str) -> bool:
    """The reply is nearly the message again, or a sentence of it opens with the owner's words about themselves."""
    said = _spoken(message)
    if len(said) < SHORTEST_ECHO:
        return False
    # What stands in quotation marks or after a colon is cited, as in a receipt.
    own = re.sub(r'"[^"]*"|“[^”]*”|«[^»]*»|:\s.*|^\s*[->*].*', "", reply, flags=re.MULTILINE)
    if said == _spoken(reply) or SequenceMatcher(None, said, _spoken(own), autojunk=False).ratio() >= NEARLY_THE_SAME:
        return True
    openings = (_spoken(sentence)[:COMPARED_WORDS] for sentence in re.split(r"[.!?,\n]", own))
    phrases = (" ".join(opening) for opening in openings if len(opening) >= SHORTEST_ECHO)
    return any(FIRST_PERSON.search(phrase) and f" {phrase} " in f" {' '.join(said)} " for phrase in phrases)
