"""How a provider's words for refusing a request are declared."""

from typing import NamedTuple


class ErrorWordings(NamedTuple):
    """Patterns to find in an error's text, by what was refused.

    The text is in lower case, with single spaces and without escapes, backticks or URLs, and every quote in
    it is `'`. It can be long, so a pattern bounds each gap that it skips.
    """

    # A signature, an encrypted item or an item's id.
    opaque: tuple[str, ...] = ()
    # The request's length in tokens.
    overflow: tuple[str, ...] = ()
    # An overflow's figures, in the groups `output` and `window`. No history fits beside an output that large.
    figures: tuple[str, ...] = ()
    # The request's size in bytes.
    too_large: tuple[str, ...] = ()
    # An image or a file. In this field and the next three, the kinds that a match names are the refused ones,
    # so a match stops short of any list of what would have been taken.
    media: tuple[str, ...] = ()
    # More files, or more pages in all, than one request may have.
    too_many: tuple[str, ...] = ()
    # A URL that could not be fetched, or an uploaded file that is gone.
    unreachable: tuple[str, ...] = ()
    # A whole kind of media.
    unsupported: tuple[str, ...] = ()
    # Every kind of media but those that the match names.
    takes_only: tuple[str, ...] = ()
    # What no change to the history mends, such as a rate limit, whatever else the error says.
    unrelated: tuple[str, ...] = ()
    # Where an error starts to quote the request, whose words are not the server's.
    echo: tuple[str, ...] = ()
