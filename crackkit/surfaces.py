"""The names and codes that agencies give to a road's surface."""

import re
import unicodedata

# PAVER's codes: AC, AAC (asphalt over asphalt), APC (asphalt over concrete), ST (surface treatment), PCC, GR, BR.
_WORDS = {
    "asphalt": r"asph\w*|bitum\w*|tarmac\w*|macadam|blacktop|flexible|composite|chip(seal)?|slurry|micro ?surfac\w*"
    r"|(cape|spray|sprayed) seal|seal ?coat|surface (treat|dress)\w*|(hot|warm|cold) ?mix"
    r"|ac|aac|apc|acc|acp|hma|wma|sma|hra|dbm|ogfc|st|bst|dbst",
    "concrete": r"conc|concrete|portland|rigid|whitetopping|pcc|pccp|rcc|jcp|jpcp?|jrcp?|crcp?",
    "other": r"gravel|unpaved|unsealed|dirt|earth|brick|pavers?|cobble\w*|setts?|gr|br",
}
_KNOWN = re.compile("|".join(rf"\b(?P<{surface}>{words})\b" for surface, words in _WORDS.items()))
# Jointed plain, jointed reinforced and continuously reinforced concrete are each rated by rules of their own.
PLAIN, REINFORCED, CONTINUOUS = CONCRETES = ("concrete", "jrcp", "crcp")
_STEEL = {CONTINUOUS: r"\b(crcp?|continuous(ly)?)\b", REINFORCED: r"\b(jrcp?|(?<!non )(?<!un )reinforced)\b"}


def pavement_of(typed: str) -> str:
    """`asphalt`, one of CONCRETES, or else the text in lower case. The first word that is known names the top layer.

    >>> [pavement_of(typed) for typed in ("A.C.", "PCC over AC", "Continuously reinforced concrete", "AC on CRCP")]
    ['asphalt', 'concrete', 'crcp', 'asphalt']
    """
    kind = kind_of_surface(typed)
    if kind == "concrete":
        return next((name for name, words in _STEEL.items() if re.search(words, _in_words(typed))), PLAIN)
    return kind if kind == "asphalt" else typed.lower()


def surface_of(typed: str) -> str:
    """The same, with every concrete as `concrete`.

    >>> [surface_of(typed) for typed in ("Asphalt Concrete", "CRCP", "Gravel, chip on bends", "?")]
    ['asphalt', 'concrete', 'gravel, chip on bends', '?']
    """
    return "concrete" if (pavement := pavement_of(typed)) in CONCRETES else pavement


def kind_of_surface(typed: str) -> str | None:
    """`asphalt`, `concrete` or `other`; None if the text names no surface."""
    found = _KNOWN.search(_in_words(typed))
    return found.lastgroup if found else None


def _in_words(typed: str) -> str:
    return re.sub(r"[\W_\d]+", " ", unicodedata.normalize("NFKC", typed).lower().replace(".", ""))
