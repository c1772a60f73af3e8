"""Matplotlib's own font has no Chinese, Japanese or Korean. A figure borrows what it lacks from the machine's fonts."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from matplotlib.ft2font import FT2Font
    from matplotlib.text import Text

MOST_LISTED = 8  # characters in a warning


def borrow_fonts(figure: Figure) -> None:
    """Gives each text further fonts to fall back on, if its own lack some of its characters."""
    from matplotlib import font_manager

    lacking = {text: characters for text in _texts(figure) if (characters := _missing(text))}
    wanted = set[str]().union(*lacking.values())
    if not wanted:
        return
    offers = [(font.fname, font.family_name, {it for it in wanted if _has(font, it)}) for font in _machine_fonts()]
    families = []
    # The font with the most characters comes first, so that a sentence keeps to one style if it can.
    for _, family, found in sorted(offers, key=lambda offer: -len(offer[2])):
        if found & wanted:
            families.append(family)
            wanted -= found
    # Matplotlib's list of fonts is a cache, which misses those that were installed after it was made.
    known = {entry.fname for entry in font_manager.fontManager.ttflist}
    for path, family, _ in offers:
        if family in families and path not in known:
            font_manager.fontManager.addfont(os.fsdecode(path))
    for text in lacking:
        text.set_fontfamily([*text.get_fontfamily(), *families])


def missing_font_warning(figure: Figure) -> str | None:
    missing = sorted(set[str]().union(*map(_missing, _texts(figure))))
    if not missing:
        return None
    listed = " ".join(missing[:MOST_LISTED]) + (" and more" if len(missing) > MOST_LISTED else "")
    return (
        f"The figure shows boxes for {listed}, as no font on Inspector's machine has them. Install one, and save it "
        "again. Debian's fonts-noto-cjk has Chinese, Japanese and Korean, and fonts-noto-core most other scripts."
    )


def _texts(figure: Figure) -> list[Text]:
    from matplotlib.text import Text

    return [text for text in figure.findobj(Text) if not text.get_text().isascii()]


def _missing(text: Text) -> set[str]:
    """The characters of a text that none of its fonts has."""
    from matplotlib.font_manager import FontProperties, findfont, get_font

    fonts = [get_font(findfont(FontProperties(family=[family]))) for family in text.get_fontfamily()]
    printed = {character for character in text.get_text() if character.isprintable()}
    return {character for character in printed if not any(_has(font, character) for font in fonts)}


def _has(font: FT2Font, character: str) -> bool:
    return font.get_char_index(ord(character)) != 0


def _machine_fonts() -> Iterator[FT2Font]:
    from matplotlib.font_manager import findSystemFonts
    from matplotlib.ft2font import FT2Font

    for path in sorted(findSystemFonts()):
        try:
            font = FT2Font(path)
        except (OSError, RuntimeError):  # a broken file, or a font of bitmaps
            continue
        # A "last resort" font claims every character, and draws a box for each.
        if font.scalable and "lastresort" not in font.family_name.replace(" ", "").lower():
            yield font
