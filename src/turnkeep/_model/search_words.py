"""The words that a message can be found by. Every store splits text this way, so all find the same."""

import re
import unicodedata

from turnkeep._model.messages import Message
from turnkeep._model.parts import ProviderPart, ResultPart, TextPart, ToolPart
from turnkeep._model.values import loads, well_formed

# Scripts that are written without spaces are split into single characters.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
# In India's scripts a vowel is a mark, which `\w` would take for the end of the word.
_INDIC = "\u0900-\u0963\u0971-\u0dff"
# Left for `re` to compile on first use, as that takes milliseconds.
_WORD = f"[{_UNSPACED}]|(?:[^\\W_{_UNSPACED}]+|[{_INDIC}]+)+"
_ASCII_WORD = "[a-z0-9]+"
# Accents, and the vowel points that Hebrew and Arabic mostly leave out.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u065f\u0670]")
_ESCAPES = re.compile(r'\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt])(?:\\u[0-9a-fA-F]{4})*')
_DEEPEST = 3
_LONGEST = 100
_AROUND = 60


def searchable_text(message: Message) -> str:
    texts = []
    for part in message.parts:
        if isinstance(part, TextPart | ProviderPart):
            texts.append(part.text)
        elif isinstance(part, ToolPart):
            texts += [result.text for result in part.notes.interim]
            texts.append(part.state.output or part.state.error or "")
        elif isinstance(part, ResultPart):
            texts.append(part.result.text)
    return "\n".join(_with_unescaped(text) for text in texts if text)


def _with_unescaped(text: str) -> str:
    """JSON may spell a word with escapes, and JSON within JSON doubles them.

    The text stays too, as it is, since a backslash may as well be part of a path.
    """
    readings = [text]
    while len(readings) <= _DEEPEST and (plain := unescaped(readings[-1])) != readings[-1]:
        readings.append(plain)
    return "\n".join(reversed(readings))


def unescaped(text: str) -> str:
    """The text with one level of JSON's escapes undone."""
    return _ESCAPES.sub(lambda escapes: str(loads(f'"{escapes[0]}"')), text)


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", well_formed(text)))
    return unicodedata.normalize("NFC", plain).casefold()


def words_in(text: str) -> list[str]:
    """Each word once, without case or accents."""
    pattern = _ASCII_WORD if (folded := _folded(text)).isascii() else _WORD
    return list(dict.fromkeys(word[:_LONGEST] for word in re.findall(pattern, folded)))


def has_words(text: str, words: list[str]) -> bool:
    # Most texts fail the first check, which is far quicker than splitting them.
    return all(map(_folded(text).__contains__, words)) and set(words).issubset(words_in(text))


def snippet(text: str, words: list[str]) -> str:
    """One line of `text` around the first of the words."""
    text = unicodedata.normalize("NFC", well_formed(text))
    at = next(
        (match.start() for match in re.finditer(_WORD, text) if _folded(match[0])[:_LONGEST] in words), 0
    )
    start, end = max(at - _AROUND, 0), at + 2 * _AROUND
    return "\u2026" * (start > 0) + " ".join(text[start:end].split()) + "\u2026" * (end < len(text))
