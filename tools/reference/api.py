"""The pages on the library, from its docstrings."""

import re
from collections.abc import Iterator

import griffe

from tools.reference import layout, markdown, names
from tools.reference.names import Name
from tools.reference.signatures import Signatures

# A class with more methods and properties than this begins with a table of them.
_MANY = 12
_CODE = re.compile(r"`([^`]+)`")


def pages() -> dict[str, list[str]]:
    public = names.load()
    written = {page.file: list(_Writer(page.file, public).page(page)) for page in layout.PAGES}
    return {"index.md": list(_index(public))} | written


def _index(public: list[Name]) -> Iterator[str]:
    yield from ("# Reference", markdown.prose(layout.INDEX_OPENING))
    for page in layout.PAGES:
        yield f"## {page.title}"
        rows = [
            (f"[`{name.path}`]({name.link('index.md')})", _summary(name.definition))
            for name in public
            if name.page == page.file
        ]
        yield markdown.table(("Name", "Summary"), rows)


def _summary(definition: griffe.Object) -> str:
    return markdown.first_sentence(names.docstring_of(definition).value)


class _Writer:
    def __init__(self, file: str, public: list[Name]) -> None:
        self._file, self._signatures = file, Signatures(public)
        self._public = {name.label: name for name in public}

    def page(self, page: layout.Page) -> Iterator[str]:
        yield from (f"# {page.title}", markdown.prose(self._linked(page.opening)))
        # What all of a union's classes inherit is described once, under the union.
        described: dict[str, list[griffe.Object]] = {}
        for name in (one for one in self._public.values() if one.page == page.file):
            yield f"## {name.heading}"
            if isinstance(name.definition, griffe.Module):
                yield from self._module(name)
                continue
            yield from self._entry(name, name.definition)
            if kinds := self._union(name.definition):
                first = kinds[0].definition
                common = [one for one in names.members_of(first) if one.parent is not first]
                described |= {kind.label: common for kind in kinds}
                yield from self._members(name, common)
            elif name.label not in layout.ASYNC_TWINS:
                members = names.members_of(name.definition)
                yield from self._members(
                    name, [one for one in members if one not in described.get(name.label, ())]
                )

    def _union(self, definition: griffe.Object) -> list[Name]:
        if not (isinstance(definition, griffe.Attribute) and isinstance(definition.value, griffe.ExprBinOp)):
            return []
        return [self._public[label] for label in str(definition.value).split(" | ")]

    def _module(self, name: Name) -> Iterator[str]:
        yield from self._docstring(name, name.definition)
        listed = ", ".join(f"`{one}`" for one in name.definition.exports or ())
        yield markdown.fill(f"The module has these classes: {listed}.")

    def _entry(self, owner: Name, definition: griffe.Object) -> Iterator[str]:
        if signature := self._signatures.of(definition.name, definition):
            yield markdown.fenced("python", signature)
        yield from self._docstring(owner, definition)

    def _members(self, owner: Name, members: list[griffe.Object]) -> Iterator[str]:
        if fields := [one for one in members if names.is_field(one)]:
            yield from ("**Fields**", markdown.bullets(self._field(owner, one) for one in fields))
        others = [one for one in members if not names.is_field(one)]
        if len(others) > _MANY:
            rows = [(f"[`{one.name}`]({owner.link(self._file, one.name)})", _summary(one)) for one in others]
            yield markdown.table(("Member", "Summary"), rows)
        for member in others:
            yield f"### `{owner.label}.{member.name}`"
            yield from self._entry(owner, member)

    def _field(self, owner: Name, field: griffe.Object) -> str:
        assert isinstance(field, griffe.Attribute)
        if field.name == "type":
            return f"`type` is `{self._signatures.spelled(field.value)}`."
        kind = self._signatures.spelled(field.annotation)
        shown = self._linked(f"`{kind}`")
        return f"`{field.name}` ({shown}): {self._linked(names.docstring_of(field).value, owner, field)}"

    def _docstring(self, owner: Name, definition: griffe.Object) -> Iterator[str]:
        def linked(text: str) -> str:
            return self._linked(text, owner, definition)

        for section in names.sections_of(definition):
            match section:
                case griffe.DocstringSectionText():
                    yield markdown.prose(linked(section.value))
                case griffe.DocstringSectionParameters():
                    yield "**Arguments**"
                    yield markdown.bullets(
                        f"`{one.name}`: {linked(one.description)}" for one in section.value
                    )
                case griffe.DocstringSectionReturns():
                    (text,) = (one.description for one in section.value)
                    yield from ("**Returns**", markdown.prose(linked(text)))
                case griffe.DocstringSectionRaises():
                    yield "**Raises**"
                    yield markdown.bullets(
                        linked(f"`{one.annotation}`: {one.description}") for one in section.value
                    )
                case griffe.DocstringSectionExamples():
                    yield from ("**Example**", *(markdown.fenced("pycon", code) for _, code in section.value))
                case _:
                    raise ValueError(f"{definition.path} has a section that the reference does not show")

    def _linked(self, text: str, owner: Name | None = None, at: griffe.Object | None = None) -> str:
        """Makes a link of each code span that is a public name, or a member of the class at hand."""
        function = names.constructor_of(at) if isinstance(at, griffe.Class) else at
        own = self._signatures.parameters_of(function) if isinstance(function, griffe.Function) else []
        shadowed = {one.name for one in own} | ({at.name} if at else set())

        def link(found: re.Match[str]) -> str:
            target = None if found[1] in shadowed else self._target(found[1].removeprefix("turnkeep."), owner)
            return f"[{found[0]}]({target})" if target else found[0]

        return _CODE.sub(link, text)

    def _target(self, code: str, owner: Name | None) -> str | None:
        label, _, member = code.rpartition(".")
        if holder := self._public.get(label) if label else owner:
            for one in names.members_of(holder.definition):
                if one.name == member and holder.label not in layout.ASYNC_TWINS:
                    if names.is_field(one):
                        return holder.link(self._file) if label else None
                    return holder.link(self._file, member)
        module = owner.label.rpartition(".")[0] if owner else ""
        name = self._public.get(code) or self._public.get(f"{module}.{code}")
        return name.link(self._file) if name else None
