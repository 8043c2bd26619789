"""How a provider's rules are declared. The page on rules and `turnkeep check` are made from these objects."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from turnkeep._wire.families.by_name import maker_of
from turnkeep._wire.quirks import Quirks


class Fix(NamedTuple):
    """A kind of repair: what was wrong, and what a request does about it. `{}` stands for a detail.

    The two are clauses that make a sentence as "If <problem>, <action>."
    """

    # A fix that is made in reading is stored under this name, so it never changes.
    name: str
    problem: str
    action: str
    # The fault is in what the history says, so any translation would carry it along. The other kinds are
    # about how a format spells things, and in another format they are the ordinary cost of a hand-off.
    carried: bool = False


class Rule(NamedTuple):
    """Something that a provider requires of a request, how we know, and the fixes that meet it."""

    id: str
    requires: str
    source: str
    fixes: tuple[Fix, ...] = ()
    # Requests obey some rules everywhere, as that costs nothing, though only these hosts refuse a breach.
    enforced: Callable[[Quirks, Fix], bool] | None = None

    def is_fault(self, fix: Fix, host: Quirks) -> bool:
        """Whether this host would refuse a request that needed the fix and did not get it."""
        return self.enforced is None or self.enforced(host, fix)


def enforced_by(*makers: str) -> Callable[[Quirks, Fix], bool]:
    """A rule's `enforced` for these makers' models. "" stands for a request that names no model."""
    return lambda host, fix: maker_of(host) in makers


def refusal(words: str) -> str:
    """A rule's source, made of words from the error that a server gives when the rule is broken."""
    return f"The error `{words}`"


class Rulebook:
    """One provider's rules. The `tolerated` fixes are not reported, as the provider would not object."""

    def __init__(self, *rules: Rule, tolerated: tuple[Fix, ...] = ()) -> None:
        self._rules, self.tolerated = rules, tolerated
        self._by_fix = {fix.name: (rule, fix) for rule in rules for fix in rule.fixes}

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._rules)

    def find(self, fix_name: str) -> tuple[Rule, Fix] | None:
        return self._by_fix.get(fix_name)


@dataclass(frozen=True, slots=True)
class Repair:
    """One change that was made to a request so that the provider accepts it.

    The stored messages are not changed. `str(repair)` is one line for a log.
    """

    rule: str
    """The id of the provider's rule, such as "A1". The reference's page on rules lists them all."""
    place: str
    """A message's id, or its place in the history that was read, such as "messages[3]"."""
    problem: str
    """What the provider would have objected to."""
    action: str
    """What the request does about it."""

    def __str__(self) -> str:
        return f"{self.place}: {self.problem}; {self.action} [{self.rule}]"


class Breach(NamedTuple):
    """A repair, with the rule and the fix behind it."""

    rule: Rule
    fix: Fix
    repair: Repair
    # False where servers are known to take this very case, though the rule's other cases are refused.
    refused: bool = True


def breach(rule: Rule, fix: Fix, place: str, detail: str = "", refused: bool = True) -> Breach:
    shown = detail if len(detail) <= 80 else detail[:77] + "..."
    shown = shown if shown.isprintable() and shown else ascii(shown)
    return Breach(rule, fix, Repair(rule.id, place, fix.problem.format(shown), fix.action), refused)
