"""Splits text into the words that a text feature counts."""

import re
import unicodedata
from functools import cache
from itertools import chain, pairwise

_CURRENCY = "$\u20ac\u00a3\u00a5"
_LETTER_RUN = re.compile(rf"\w+|[{_CURRENCY}]")
# Scripts that put no spaces between words.
_UNSPACED = (
    "\u0e00-\u0eff"  # Thai and Lao
    "\u1000-\u109f"  # Myanmar
    "\u1780-\u17ff"  # Khmer
    "\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff\uff66-\uff9f"  # Japanese kana
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # Han
)
# They shape the letters of a word in Persian and in the scripts of India.
_JOINERS = "\u200c\u200d"


def letter_runs(text: str) -> list[str]:
    """Return each run of letters and digits, and each currency sign, without case."""
    return _LETTER_RUN.findall(text.casefold())


def words_of(text: str) -> list[str]:
    """Return the runs of letters with their marks, such as the vowels of Hindi.

    Where a script has no spaces, each character counts as a word, and so does each pair of
    neighbours: that needs no dictionary, and most Chinese words have one character or two.
    """
    if text.isascii():
        return letter_runs(text)
    character, word = _patterns()
    words = []
    for found in word.finditer(unicodedata.normalize("NFC", text.casefold())):
        if found["unspaced"]:
            characters = character.findall(found[0])
            words += [*characters, *map("".join, pairwise(characters))]
        else:
            words.append(found[0].rstrip(_JOINERS))
    return words


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return patterns for a character of an unspaced script, and for a word or a run of those."""
    # `re` has no class for marks. Unicode keeps them in its first two planes and one later block.
    codes = map(chr, chain(range(0x20000), range(0xE0100, 0xE01F0)))
    marks = "".join(x for x in codes if unicodedata.category(x).startswith("M"))
    character = rf"(?=\w)[{_UNSPACED}][{marks}]*"
    letter = rf"[^\W{_UNSPACED}]"
    word = rf"(?P<unspaced>(?:{character})+)|(?:{letter}+[{marks}{_JOINERS}]*)++|[{_CURRENCY}]"
    return re.compile(character), re.compile(word)
