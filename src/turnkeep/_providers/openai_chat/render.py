"""The model's view, as a request for Chat Completions."""

import re
from collections.abc import Sequence
from typing import Any

from turnkeep._model.messages import Message
from turnkeep._model.origin import NO_ORIGIN
from turnkeep._model.parts import Content, FilePart, ProviderPart, ReasoningPart, Result, TextPart, Wire
from turnkeep._model.values import EMPTY
from turnkeep._providers.openai_chat import cache_marks, files, hosts, reasoning, rules
from turnkeep._providers.openai_chat.body import THINKING_OFF
from turnkeep._providers.openai_chat.read import ECHOED, FORMAT, GENERATED
from turnkeep._wire import fixes, stand_in_text
from turnkeep._wire.families import file_limits
from turnkeep._wire.families.file_limits import FileLimits
from turnkeep._wire.families.gemini import SKIP_SIGNATURE
from turnkeep._wire.families.hosts import GATEWAY
from turnkeep._wire.fields import Json
from turnkeep._wire.rules import Fix
from turnkeep._wire.tools import plain_name
from turnkeep._wire.writer import Call, Finding, Said, Target, Where, Writer, flagged, joined

_NINE = re.compile(r"[a-zA-Z0-9]{9}")
_INNER_KEYS = ("detail", "file_id")
_SIGNED_BY_GATEWAY = ("reasoning_details", "thinking_blocks")


class ChatWriter(Writer):
    format = FORMAT
    rules = rules.RULES
    call_id = re.compile(r"[\x21-\x7e]{1,40}")
    polices_ids = ("", "openai", "mistral", "deepseek")
    places_reasoning = False

    def __init__(self, target: Target, known: frozenset[Finding], declared: frozenset[str]) -> None:
        super().__init__(target, known, declared)
        # Whose server it is: a host, or else the model's maker.
        self._server = self.profile.host or self.maker
        self._lenient = self.profile.unknown_keys
        # How many of the repairs so far were made before the user last spoke.
        self._closed = 0

    def limits_on_files(self) -> FileLimits:
        return file_limits.of(self.profile, "openai")

    def marks_cache(self) -> bool:
        return self.profile.cache_points or (self.maker, self._server) == ("google", "openrouter")

    def refuses_id(self, call_id: str) -> Fix | None:
        if self.profile.free_ids:
            return super().refuses_id(call_id)
        return None if _NINE.fullmatch(call_id) else rules.ID_MISTRAL

    def new_id(self, call_id: str, digest: str) -> str:
        return super().new_id(call_id, digest) if self.profile.free_ids else digest[:9]

    def takes_file(self, part: FilePart, where: Where) -> bool:
        if where != "user":
            return where == "assistant" and self.form_of(part.wire) == GENERATED and self.wrote_reply
        return files.takes(part, self.own(part.wire), self._server)

    def refuses_reasoning(self, part: ReasoningPart) -> Fix | None:
        if self.form_of(part.wire) == reasoning.BLOCK and self.native and self.maker in ("", "mistral"):
            return None
        own, whose = self.native and (self._lenient or self.wrote_reply), self.profile.reasoning
        wanted = (whose == "required" and bool(part.text or own)) or (whose == "own" and own)
        return None if wanted else fixes.REASONING_FOREIGN

    def overlooks_empty(self, message: Message) -> bool:
        if self._server in ("mistral", "moonshot", "xai", "perplexity", "zai"):
            return False
        return self.maker not in ("", "openai") or self.form.startswith("string") or bool(message.parts)

    def overlooks_start(self, reply_follows: bool) -> bool:
        if reply_follows:
            return self.maker not in ("mistral", "perplexity")
        return bool(self.turns) and self.maker not in ("qwen", "zai", "perplexity", "anthropic", "google")

    def reads_image_type(self) -> bool:
        return bool(self.profile.family) and self.maker not in ("anthropic", "google", "amazon")

    def keeps_empty_reply(self) -> bool:
        return self.native and self._lenient and bool(self.origin.spelling.keys.get("audio"))

    def takes_system(self, after_user: bool) -> bool:
        return self.profile.later_system

    def takes_after_result(self, parts: Sequence[Content]) -> bool:
        return self.profile.user_after_result

    def takes_last(self, reply: Message) -> bool:
        """Mistral and DeepSeek call a prefill a prefix, and Kimi calls it partial."""
        keys = reply.info.origin.spelling.keys
        asked = (keys.get("prefix") or keys.get("partial")) and self.target.issued(reply.info, FORMAT)
        return self.profile.prefill or bool(asked)

    def write_prompt(self, prompt: Sequence[tuple[Message, Sequence[Content]]]) -> Json:
        if len(prompt) > 1 and not self.profile.later_system:
            self.report(fixes.MERGED_SYSTEM)
            self.native, merged = True, [part for _, parts in prompt for part in parts]
            has_keys = self._lenient and any(self.own(part.wire) for part in merged)
            content = list(map(self._block, merged)) if has_keys else joined(merged)
            self.turns.append({"role": "system", "content": content})
            return {}
        for message, parts in prompt:
            self.origin, self.native = message.info.origin, True
            self.write_system(parts)
        return {}

    def write_system(self, parts: Sequence[Content]) -> None:
        developer = self.origin.spelling.form.endswith("developer") and self.profile.developer_role
        content = self._content(parts) if self.form.startswith("blocks") else joined(parts)
        role = "developer" if developer else "system"
        self.turns.append({"role": role, "content": content, **self._message_keys("system")})

    def write_user(self, parts: Sequence[Content]) -> None:
        self._close_turn()
        content = self._content(parts)
        if self.profile.repeated_roles or not self.turns or self.turns[-1]["role"] != "user":
            self.turns.append({"role": "user", "content": content, **self._message_keys("user")})
            return
        self.report(rules.ALTERNATE)
        earlier = self.turns[-1]["content"]
        if isinstance(earlier, str) and isinstance(content, str):
            self.turns[-1] = self.turns[-1] | {"content": f"{earlier}\n\n{content}"}
        else:
            self.merge("user", [self._block(part) for part in parts])

    def _close_turn(self) -> None:
        """D1, G14: servers look for reasoning and signatures only since the user last spoke."""
        for at in range(self._closed, len(self.breaches)):
            if self.breaches[at].fix in (rules.REASONING_MISSING, fixes.SIGNATURE_MISSING):
                self.breaches[at] = self.breaches[at]._replace(refused=self.maker == "moonshot")
        self._closed = len(self.breaches)

    def write_reply(self, parts: Sequence[Said], whole: bool) -> None:
        calls: list[Json] = []
        content: list[Content | ReasoningPart] = []
        turn = {"role": "assistant", **self._message_keys("assistant")}
        for part in parts:
            if type(part) is Call:
                signed = bool(calls) or any(map(turn.get, _SIGNED_BY_GATEWAY))
                calls.append(self._call(part, signed))
            elif type(part) is ReasoningPart and not (
                self.native and self.form_of(part.wire) == reasoning.BLOCK
            ):
                for key in self._reasoning_keys(part, turn):
                    turn[key] = turn[key] + "\n\n" + part.text if key in turn else part.text
            elif type(part) is TextPart and self.form_of(part.wire) == "refusal" and self._lenient:
                turn["refusal"] = part.text
            elif type(part) is FilePart:
                turn[GENERATED] = [*turn.get(GENERATED, ()), self._block(part)]
            elif not isinstance(part, Call):
                content.append(part)
        if content:
            blocks = self.form == "blocks" or any(type(part) is not TextPart for part in content)
            turn["content"] = [self._block(part) for part in content] if blocks else joined(content)
        elif not calls and "audio" not in turn:
            # C4: content may be null only beside calls or audio.
            turn["content"] = turn.pop("refusal", "")
        elif self.form != "absent":
            turn["content"] = None
        if calls:
            self._with_calls(turn, calls)
        self._append_reply(turn)

    def _reasoning_keys(self, part: ReasoningPart, turn: Json) -> list[str]:
        """A server's own reasoning goes back where it came, unless the server has only one place for any."""
        if key := hosts.REASONING_KEY.get(self._server):
            return [key]
        came = self.form_of(part.wire).split() if self.native else []
        keys = [key for key in came if key in reasoning.KEYS]
        has_place = keys or any(key in turn for key in came if key in reasoning.LISTS)
        usual = reasoning.KEYS[0]
        if usual not in keys and (self.profile.reasoning == "required" or not has_place):
            keys.append(usual)
        return keys

    def _with_calls(self, turn: Json, calls: list[Json]) -> None:
        turn["tool_calls"] = calls
        if self.profile.reasoning == "required" and "reasoning_content" not in turn:
            thinks = THINKING_OFF not in self.target.modes
            self.report(rules.REASONING_MISSING, refused=thinks and not self.profile.host)
            turn["reasoning_content"] = " "
        if turn.get("content") and not self.profile.text_beside_calls:
            self.report(rules.TEXT_WITH_CALL)
            self._append_reply({"role": "assistant", "content": turn["content"]})
            # L4 counts that text as a turn, so the answer after the results needs a user turn before it.
            self.turns.append({"role": "user", "content": stand_in_text.CONTINUE})
            turn["content"] = None

    def _append_reply(self, turn: Json) -> None:
        if self.turns and self.turns[-1]["role"] == "assistant" and not self.profile.repeated_roles:
            self.report(rules.ALTERNATE)
            self.turns.append({"role": "user", "content": stand_in_text.CONTINUE})
        self.turns.append(turn)

    def _call(self, call: Call, signed: bool) -> Json:
        wire = call.part.notes.wire
        keys = self._tolerated(wire.keys) if wire is not None and wire.format == FORMAT else EMPTY
        needs_signature = self.profile.call_signatures and self.maker in ("google", "vertex")
        if needs_signature and not signed and "extra_content" not in keys:
            self.report(fixes.SIGNATURE_MISSING, call.id, refused=self.profile.host != GATEWAY)
            keys = keys | {"extra_content": {"google": {"thought_signature": SKIP_SIGNATURE}}}
        if wire is not None and self.native and self.form_of(wire) == "custom" and self._lenient:
            custom = {"name": call.name, "input": call.input.get("input", "")}
            return {"id": call.id, "type": "custom", "custom": custom, **keys}
        function = {"name": call.name, "arguments": call.arguments}
        return {"id": call.id, "type": "function", "function": function, **keys}

    def write_results(self, results: Sequence[tuple[Call, Result]]) -> None:
        self.origin, self.native = NO_ORIGIN, True
        for call, result in results:
            content: Any = flagged(result)
            if not isinstance(content, str):
                several = len(content) > 1 or any(type(part) is not TextPart for part in content)
                blocks = self._lenient and (several or result.wire is not None or content[0].wire is not None)
                content = [self._block(part) for part in content] if blocks else joined(content)
            turn = {"role": "tool", "tool_call_id": call.id, "content": content}
            if (wire := self.own(result.wire)) is not None:
                turn |= self._tolerated(wire.keys, "tool")
            self.turns.append(turn)

    def _message_keys(self, role: str) -> Json:
        keys = self.origin.spelling.keys if self.origin.format == FORMAT else EMPTY
        if keys and (
            self.origin.response.stop or self.origin.request.saw or not (self.native and self._lenient)
        ):
            return self._tolerated({key: keys[key] for key in keys if key not in hosts.OUTPUT_ONLY}, role)
        return self._tolerated(keys, role) if keys else EMPTY

    def _tolerated(self, keys: Json, role: str = "") -> Json:
        """M6: some servers refuse any key that they do not know, even a null one."""
        kept = {key: value for key, value in keys.items() if value not in (None, []) and key not in ECHOED}
        listed = hosts.EXTRA_KEYS.get(self._server) or hosts.EXTRA_KEYS.get(self.maker)
        if not self._lenient and (listed or not self.wrote_reply):
            taken = (listed or hosts.EXTRA_KEYS["mistral"]).get(role, ())
            kept = {
                key: value for key, value in kept.items() if key in taken and (self.native or key == "name")
            }
            if dropped := [key for key in keys if key not in kept]:
                harmless = {"index", *taken}.issuperset(dropped) or self._server != self.maker == "mistral"
                self.report(fixes.KEYS, ", ".join(dropped), refused=not harmless)
        elif not self.native and (dropped := [key for key in kept if key != "name"]):
            self.report(fixes.OPAQUE, ", ".join(dropped))
            kept = {key: value for key, value in kept.items() if key == "name"}
        if "name" in kept and self._server == "xai" and role != "user":
            self.report(fixes.KEYS, "name", refused=role != "tool")
            del kept["name"]
        if "name" in kept and (name := plain_name(str(kept["name"]), self.tool_name)) != kept["name"]:
            self.report(fixes.NAME, str(kept["name"]))
            kept["name"] = name
        return kept

    def _content(self, parts: Sequence[Content]) -> str | list[Json]:
        if len(parts) == 1 and type(parts[0]) is TextPart and not self.form.startswith("blocks"):
            return parts[0].text
        return [self._block(part) for part in parts]

    def _block(self, part: Content | ReasoningPart) -> Json:
        if isinstance(part, ProviderPart):
            return part.wire.keys
        if isinstance(part, ReasoningPart):
            return reasoning.as_block(part)
        keys = (self.own(part.wire) or Wire(FORMAT)).keys
        inner = {key: keys[key] for key in _INNER_KEYS if keys.get(key) is not None}
        outer = self._tolerated({key: value for key, value in keys.items() if key not in _INNER_KEYS}, "part")
        if isinstance(part, FilePart):
            return files.block(part, inner, self._server) | outer
        kind = "refusal" if self.form_of(part.wire) == "refusal part" and self._lenient else "text"
        return {"type": kind, kind: part.text, **outer}

    def assemble(self, prompt: Json, tools: list[Json], turns: list[Json], params: dict[str, Any]) -> Json:
        if self.target.cache and self.marks_cache():
            # Gemini caches the turns of its own accord, and bills twice for a request that ends on a mark.
            cache_marks.place_marks(
                self.lasting(turns), self.target.cache_time, prompt_only=self.maker == "google"
            )
        return {**({"tools": tools} if tools else {}), "messages": turns, **params}
