"""What counts as a word, both where words are counted and where a filter looks for one."""

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_JOINER = r"['\x{2019}\x{200c}\x{200d}]"
_LETTERS = rf"(?:[^\PL{_UNSPACED}]|[\pM\pN])+"
# Chinese and Japanese put no spaces between words. There a word is one Han character, or a run of one kind of kana.
# Elsewhere an apostrophe or a zero-width joiner does not end a word.
_WORD = rf"\p{{Han}}|[\p{{Hiragana}}ー]+|[\p{{Katakana}}ーｰﾞﾟ]+|{_LETTERS}(?:{_JOINER}{_LETTERS})*"


def folded_sql(text: str) -> str:
    """SQL for a text in lower case, with é as one character however it was written."""
    return f"nfc_normalize(lower({text}))"


def words_sql(text: str) -> str:
    """SQL for the list of a text's words."""
    pattern = _WORD.replace("'", "''")
    return f"regexp_extract_all({folded_sql(text)}, '{pattern}')"


def has_word_sql(text: str, word: str) -> str:
    """SQL for whether a word is among a text's words. Splitting is slow, so the plain cases are settled first."""
    folded, wanted = folded_sql(text), folded_sql(word)
    between_spaces = rf"'(^| )' || regexp_escape({wanted}) || '[,.?!]?($| )'"
    apart_from_letters = rf"'(^|\P{{Ll}})' || regexp_escape({wanted}) || '($|\P{{Ll}})'"
    return f"""CASE
        WHEN NOT contains({folded}, {wanted}) THEN false
        WHEN regexp_matches({folded}, {between_spaces}) THEN {words_sql(word)} = [{wanted}]
        WHEN regexp_matches({wanted}, '\\p{{Ll}}') AND NOT regexp_matches({folded}, {apart_from_letters}) THEN false
        ELSE list_contains({words_sql(text)}, {wanted})
    END"""
