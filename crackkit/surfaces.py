"""The names and codes that agencies give to a road's surface."""

import re
import unicodedata

# PAVER's codes: AC, AAC (asphalt over asphalt), APC (asphalt over concrete), ST (surface treatment), PCC, GR, BR.
_WORDS = {
    "asphalt": r"asph\w*|bitum\w*|tarmac\w*|macadam|blacktop|flexible|composite|chip(seal)?|slurry|micro ?surfac\w*"
    r"|(cape|spray|sprayed) seal|seal ?coat|surface (treat|dress)\w*|(hot|warm|cold) ?mix"
    r"|ac|aac|apc|acc|acp|hma|wma|sma|hra|dbm|ogfc|st|bst|dbst",
    "concrete": r"conc|concrete|portland|rigid|whitetopping|pcc|pccp|rcc|jcp|jpcp|jrcp|crcp",
    "other": r"gravel|unpaved|unsealed|dirt|earth|brick|pavers?|cobble\w*|setts?|gr|br",
}
_KNOWN = re.compile("|".join(rf"\b(?P<{surface}>{words})\b" for surface, words in _WORDS.items()))


def surface_of(typed: str) -> str:
    """`asphalt`, `concrete`, or else the text in lower case. The first word that is known names the top layer.

    >>> [surface_of(typed) for typed in ("Asphalt Concrete", "A.C.", "PCC over AC", "Gravel, chip on bends", "?")]
    ['asphalt', 'asphalt', 'concrete', 'gravel, chip on bends', '?']
    """
    kind = kind_of_surface(typed)
    return kind if kind in ("asphalt", "concrete") else typed.lower()


def kind_of_surface(typed: str) -> str | None:
    """`asphalt`, `concrete` or `other`; None if the text names no surface."""
    found = _KNOWN.search(re.sub(r"[\W_\d]+", " ", unicodedata.normalize("NFKC", typed).lower().replace(".", "")))
    return found.lastgroup if found else None
