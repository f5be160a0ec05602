"""Finds a label's words in a text, whatever the case, accents and punctuation.

A group is "stem|stem": one of them must begin a word. A stem that ends in "$" is a whole word, one that ends in a
digit is a whole number, and "#" is any digit.
"""

import re
import unicodedata
from collections.abc import Iterable

# Unicode does not take these apart into a letter and an accent.
STROKED = str.maketrans("øłđ", "old")


def fold(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold().translate(STROKED))
    return " ".join(re.findall(r"[^\W_]+", "".join(it for it in letters if not unicodedata.combining(it))))


def _pattern(stem: str) -> str:
    body = r"\d".join(fold(part) for part in stem.split("#"))
    end = r"\b" if stem.endswith("$") else r"(?!\d)" if stem[-1] in "#0123456789" else ""
    return rf"\b{body}{end}"


def has(text: str, group: str) -> bool:
    return re.search("|".join(map(_pattern, group.split("|"))), fold(text)) is not None


def missing(text: str, groups: Iterable[str]) -> list[str]:
    return [group for group in groups if not has(text, group)]


def found(text: str, groups: Iterable[str]) -> list[str]:
    return [group for group in groups if has(text, group)]
