"""A session for another program to go on with: what a model is shown, less the first program's setup."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from turnkeep._engine.tree import Tree
from turnkeep._model import attachments, inline
from turnkeep._model.header import Header
from turnkeep._model.history import History, LeftBranch
from turnkeep._model.messages import Message, compaction_of, with_origin
from turnkeep._model.parts import CompactionPart, FilePart
from turnkeep._operations.unseal_summaries import unsealed
from turnkeep._providers.profiles import Profile
from turnkeep._providers.registry import PROVIDERS
from turnkeep._render.fit_file import fit
from turnkeep._transcripts.common.portable import Losses
from turnkeep._transcripts.common.steps import spoken_in
from turnkeep._transcripts.common.tree_reader import SETUP
from turnkeep._transcripts.registry import TRANSCRIPTS
from turnkeep._transcripts.transcript import Occasion
from turnkeep._wire import media
from turnkeep._wire.families.file_limits import CODING_AGENTS


@dataclass
class NewSession:
    id: str
    header: Header
    history: History

    def first_message(self) -> Message | None:
        return next(iter(self.history), None)

    def left_branches(self) -> list[LeftBranch]:
        return []


def hand_over(tree: Tree, target: str, occasion: Occasion) -> tuple[NewSession, list[str]]:
    """Also returns a sentence for each kind of thing that stays behind."""
    losses, setup = Losses(), tree.header.setup
    if setup.system or setup.tools:
        losses.add("the system prompt and tools, as the program has its own")
    losses.add("branches that had been left", len(tree.left_branches()))
    shown = list(_shown(list(tree.history), losses))
    if not all(one.info.origin.format == target for one in shown if one.info.summary):
        shown = unsealed(shown, losses)
    messages = [_unbound(_fitted(one, losses)) for one in shown]
    header = Header(tree.header.title, created=occasion.now * 1000)
    return NewSession(occasion.id, header, History(messages)), losses.sentences


def _shown(messages: Sequence[Message], losses: Losses) -> Iterator[Message]:
    # A compaction's tail may begin with a message that stays behind, and then begins with the next.
    successors: dict[str, str] = {}
    behind: list[str] = []
    for message in messages:
        program = TRANSCRIPTS.get(message.info.origin.format)
        sent = program.as_sent(message) if program else message
        if program and (sent is None or SETUP in message.info.origin.spelling.keys):
            shown_to_none = f"messages that {program.title} shows to no model"
            losses.add(
                shown_to_none if sent is None else f"notes on {program.title}'s own tools and surroundings"
            )
            behind.append(message.id)
        elif sent is not None:
            successors |= dict.fromkeys(behind, sent.id)
            behind.clear()
            yield _with_tail(sent, successors) if compaction_of(sent) else sent


def _with_tail(marker: Message, successors: dict[str, str]) -> Message:
    def moved(part: CompactionPart) -> CompactionPart:
        start = successors.get(part.tail_start_id or "", part.tail_start_id)
        return replace(part, tail_start_id=None if start == marker.id else start)

    return replace(
        marker, parts=tuple(moved(one) if type(one) is CompactionPart else one for one in marker.parts)
    )


def _unbound(message: Message) -> Message:
    """Newer models' signatures are bound to the system prompt and tools (A15), which are about to change."""
    provider = PROVIDERS.get(spoken_in(message.info)) if message.role == "assistant" else None
    if provider is None or not provider.writer.signs_reasoning:
        return message
    is_bound = Profile.of(provider.name, message.model or None).binds_reasoning
    return with_origin(message, set_aside=True) if is_bound else message


def _fitted(message: Message, losses: Losses) -> Message:
    """The programs scale an image only as they take it in. One that is too large would fail every request."""

    def fitted(file: FilePart) -> FilePart:
        if media.kind_of(file) != "image" or not inline.is_inline(file):
            return file
        if not (result := fit(file, CODING_AGENTS)).mime:
            # With no content, it gets a note in its place.
            return replace(file, url="")
        if result.data:
            losses.add("images that are too large or of a rare type, each replaced by a converted copy")
        return inline.recast(file, result.mime, result.data)

    return attachments.map_files(message, fitted) if attachments.may_have_files(message) else message
