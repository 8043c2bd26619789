"""The public names and their members, as griffe reads them from the source."""

from dataclasses import dataclass
from pathlib import Path

import griffe

from tools.reference import layout, markdown

_SOURCE = Path(__file__).parents[2] / "src"


@dataclass(frozen=True)
class Name:
    # As it is spelled after `turnkeep.`
    path: str
    page: str
    definition: griffe.Object

    @property
    def label(self) -> str:
        return self.path.removeprefix("events.").removeprefix("integrations.")

    @property
    def heading(self) -> str:
        return layout.HEADINGS.get(self.label, f"`{self.label}`")

    def link(self, from_page: str, member: str = "") -> str:
        heading = f"{self.label}.{member}" if member else self.heading
        return f"{self.page * (self.page != from_page)}#{markdown.anchor(heading)}"


def load() -> list[Name]:
    package = griffe.load("turnkeep", search_paths=[_SOURCE], try_relative_path=False, allow_inspection=False)
    return [
        Name(path, page.file, resolved(package[path])) for page in layout.PAGES for path in page.names.split()
    ]


def resolved(found: griffe.Object | griffe.Alias) -> griffe.Object:
    return found.final_target if isinstance(found, griffe.Alias) else found


def members_of(definition: griffe.Object) -> list[griffe.Object]:
    """A class's public fields, properties and methods in the order of the source, its own first."""
    if not isinstance(definition, griffe.Class):
        return []
    found: dict[str, griffe.Object] = {}
    for kind in (definition, *definition.mro()):
        for name, member in kind.members.items():
            # An assignment without a type only overrides a built-in's method.
            is_override = isinstance(member, griffe.Attribute) and member.annotation is None
            if not name.startswith("_") and not is_override:
                found.setdefault(name, resolved(member))
    return list(found.values())


def is_field(member: griffe.Object) -> bool:
    return member.is_attribute and "property" not in member.labels


def constructor_of(kind: griffe.Class) -> griffe.Function | None:
    """None unless users call it: the library makes its values and its stores itself."""
    found = kind.members.get("__init__")
    if isinstance(found, griffe.Function) and found.lineno:
        return None if any(one.name.startswith("_") for one in found.parameters) else found
    return None


def docstring_of(definition: griffe.Object) -> griffe.Docstring:
    if definition.docstring is None:
        raise ValueError(f"{definition.path} is public, so it needs a docstring")
    return definition.docstring


def sections_of(definition: griffe.Object) -> list[griffe.DocstringSection]:
    # The parser would warn of the parameters that it cannot see, such as those of `run`. A test checks them.
    return griffe.parse_google(
        docstring_of(definition), warnings=False, returns_multiple_items=False, returns_named_value=False
    )
