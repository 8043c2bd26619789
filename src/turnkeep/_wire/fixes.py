"""Every kind of repair: what was wrong, what is done about it, and each format's rule for it."""

from dataclasses import dataclass, field

from turnkeep._wire.names import FORMATS


@dataclass(frozen=True, slots=True)
class Repair:
    """One way in which a request departs from the record.

    `place` is a message's id, or its place in the source that was read. `rule` is listed in the docs.
    """

    rule: str
    place: str
    problem: str
    action: str
    _kind: str = field(default="", repr=False, compare=False)

    def __str__(self) -> str:
        return f"{self.place}: {self.problem}; {self.action} [{self.rule}]"


# The rules are in the order of FORMATS. A single one holds for all, and "-" means "no fault there".
_KINDS: dict[str, tuple[str, str, str]] = {
    "unanswered": ("A1 C1 R1 G1 B1", "call {} has no result", "sent an [interrupted] result"),
    "orphan": ("A2 C2 R2 G3 B1", "the result for {} answers no open call", "sent it as labelled text"),
    "late-result": ("A2 C1 D3 G3 B1", "the result for {} does not follow its call", "moved it there"),
    "split-results": ("- - - G1 -", "the results of one reply are in several turns", "joined them"),
    "text-first": ("A3 - - G7 A3", "text comes ahead of a tool result", "put the results first"),
    "text-beside": ("- - - G7 -", "other parts share a turn with results", "gave them their own turn"),
    "call-copy": ("A4 M2 R9 G1 B1", "call {} appears twice", "left out the copy"),
    "result-copy": ("A5 M2 R2 G1 B1", "call {} has a repeated or placeholder result", "kept the real one"),
    "interim": ("A29", "call {} has interim results", "folded them into one"),
    "id-reused": ("A4 D2 R9 G12 B1", "the call id {} is used again", "renamed it and its result"),
    "id-invalid": ("A6 C3 R8 G12 B2", "the call id {} is not one that it takes", "renamed it and its result"),
    "id-mistral": ("M1", "the call id {} is not nine letters or digits", "renamed it and its result"),
    "name": ("A6 C6 R15 G11 B2", "the name {} is not one that it takes", "sent a plain one"),
    "arguments": ("A12 L1 L1 G11 A12", "the arguments of {} are not a JSON object", "wrapped them in one"),
    "arguments-size": ("R15", "the arguments of {} are over the size limit", "sent a placeholder"),
    "blank": ("A7 - - G10 B3", "a block is blank", "left it out"),
    "empty": ("A7 C4 R11 G10 B3", "the message has nothing to send", "left it out"),
    "empty-user": ("A7 C4 R11 G10 B3", "the message has nothing to send", "sent a placeholder"),
    "empty-result": ("A8 C4 R1 G11 B3", "the result for {} is empty", "said so in its place"),
    "null-result": ("- C4 R1 G11 -", "the result for {} is null or not an object", "sent it as text"),
    "empty-calls": ("- C5 - - -", "the list of tool calls is empty", "left it out"),
    "part-type": ("- - R11 - -", "text has the type of the other role", "gave it the right type"),
    "result-media": ("A8 C7 R1 G8 B9", "the result for {} holds media", "moved that to a user turn"),
    "result-ref": ("G9", "the result for {} has a $ref key", "sent it as JSON text"),
    "ends-on-reply": ("A9 L5 L5 G6 A9", "this model needs a user turn after a reply", "added a short one"),
    "starts-wrong": ("A11 L3 L3 G2 B4", "the history must begin with a user turn", "added a short one"),
    "after-result": ("M3 M3 M3 G7 B6", "this cannot directly follow a result", "put a short reply between"),
    "alternate": ("L4", "roles must alternate", "merged it with the message before"),
    "trailing-space": ("A10", "the final reply ends in whitespace", "stripped that"),
    "text-after-call": ("B7 M7 D3 G2 B7", "text follows a tool call", "moved it ahead"),
    "text-with-call": ("M7", "text cannot share a message with calls", "sent it as a turn of its own"),
    "later-system": (
        "A24 L2 L2 G11 B12",
        "a system message cannot stand here",
        "sent it as tagged user text",
    ),
    "moved-system": ("A24", "a system message stands before a user turn", "moved it after that turn"),
    "merged-system": ("L2", "only one system message is allowed", "merged them"),
    "reasoning-foreign": ("A13 M6 R6 G5 B8", "this model cannot take its reasoning", "left that out"),
    "reasoning-unsigned": ("A13 M6 R5 G5 B8", "its reasoning cannot be verified", "left that out"),
    "reasoning-bound": ("A15", "what came before its reasoning has changed", "left that out"),
    "reasoning-joined": ("A14", "a removed block stood between two thinking blocks", "left out the later"),
    "reasoning-last": ("A19 C4 R3 G10 A19", "it ends on reasoning", "left that out"),
    "reasoning-missing": ("D1", "a tool-calling reply has no reasoning_content", "sent a placeholder"),
    "signature-missing": ("G4 G14 G4 G4 G4", "call {} has no usable signature", "sent Google's placeholder"),
    "opaque": ("A21 M6 R4 G5 B8", "its {} belongs to another issuer", "left that out"),
    "item-id": ("R7", "the item id {} is malformed, repeated or without its reasoning", "left the id out"),
    "foreign-block": ("A21 M6 R16 G13 B8", "a {} block cannot go to this model", "sent a note in its place"),
    "unpaired-server": ("A20 A20 R2 A20 A20", "a {} block lacks its other half", "sent a note in its place"),
    "call-shape": ("R16", "call {} has no output of its own type", "sent it as a function call"),
    "undeclared": ("A22", "a {} block names a tool that is not declared", "sent a note in its place"),
    "compacted": ("A27", "a signed compaction block must come first", "left out what it summarises"),
    "empty-compaction": ("A27", "a compaction block has empty content", "sent null"),
    "keys": ("A25 M6 R10 G10 B3", "unknown keys: {}", "left them out"),
    "media": ("A26 C7 R11 G10 B10", "{} cannot be sent here", "sent a note in its place"),
    "media-text": ("A26 C7 R11 G10 B10", "{} cannot be sent as a file", "sent its text"),
    "media-type": ("A26", "an image is labelled {} but is not one", "corrected the type"),
    "media-limit": ("A26 C7 R11 G10 B10", "{} is over a limit on media", "sent a note in its place"),
    "document": ("B10", "a document needs text beside it and a plain, unique name", "supplied that"),
    "cache-marks": ("A23 A23 A23 A23 B11", "cache marks are too many or misplaced", "corrected them"),
    "no-tools": ("B5", "the history has tool calls but no tools are declared", "declared a placeholder"),
    "foreign-tool": ("X5", "the tool {} runs only at its own provider", "left it out"),
    "surrogate": ("X1", "text holds half of a surrogate pair", "replaced that with U+FFFD"),
    "capped": ("T1", "the result for {} is over the size limit", "sent its head and tail"),
    "trimmed": ("T2", "the history is over the budget", "left out earlier messages"),
}


def repair(kind: str, format: str, place: str, detail: str = "") -> Repair | None:
    """None where this is no fault in that format."""
    rules, problem, action = _KINDS[kind]
    rule = rules.split()[FORMATS.index(format)] if " " in rules else rules
    shown = detail if len(detail) <= 80 else detail[:77] + "..."
    shown = shown if shown.isprintable() and shown else ascii(shown)
    return None if rule == "-" else Repair(rule, place, problem.format(shown), action.format(shown), kind)
