"""Functions as tools: their schemas, their arguments and their failures."""

import asyncio
import dataclasses
import datetime
import enum
import functools
import logging
from decimal import Decimal
from typing import Annotated, Literal

import pydantic
import pytest

import turnkeep
from tests import fakes
from tests.agent.support import results, run_on_a_loop, run_sync, statuses, use
from tests.fakes import MODELS, Reply
from tests.ingest.test_replies import sdk_call
from tests.judges import faults
from tests.providers.made_up import asked, claude, script
from tests.support import STOCK, said
from turnkeep import InvalidInput, ToolContext


class Speed(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


@dataclasses.dataclass
class Address:
    street: str
    floor: int = 0


class Item(pydantic.BaseModel):
    sku: str
    count: int = pydantic.Field(gt=0)


def ship(
    items: list[Item],
    to: "Address",
    on: datetime.date,
    context: "ToolContext[list]",
    speed: Speed = Speed.SLOW,
    note: Annotated[str | None, "For the driver."] = None,
):
    """Ship some items.

    Args:
        items: What to pack.
        on: The day to arrive.
    """
    context.value.append((items, to, on, speed, note))
    return "Shipped."


GOOD = {
    "items": [{"sku": "bolt", "count": "2"}],
    "to": {"street": "High St"},
    "on": "2027-01-05",
    "speed": "fast",
}


def told(tools, run=run_sync, session=None, name="ship", options=None, **arguments):
    """What the model is told of one call."""
    call = use(name) | {"input": arguments}
    run(session or asked(), model := script(claude(call), claude("Done.")), tools, **options or {})
    return results(model.seen[1])[0]


def test_the_schema_comes_from_the_signature_and_the_docstring():
    definition = turnkeep.tool(ship).definition
    schema = definition["input_schema"]
    assert (definition["name"], definition["description"]) == ("ship", "Ship some items.")
    assert (list(schema["properties"]), schema["required"]) == ([*GOOD, "note"], ["items", "to", "on"])
    assert schema["properties"]["on"] == {
        "type": "string",
        "format": "date",
        "description": "The day to arrive.",
    }
    assert schema["properties"]["note"]["description"] == "For the driver."
    assert (schema["properties"]["speed"]["default"], schema["$defs"]["Speed"]["enum"]) == (
        "slow",
        ["slow", "fast"],
    )
    assert turnkeep.Session(tools=[turnkeep.tool(ship)]).request("anthropic")["tools"] == [definition]


@pytest.mark.parametrize("format", MODELS)
def test_it_is_declared_validly_and_its_arguments_are_converted(format):
    shipped, seen, session = [], [], asked(tools=[STOCK, {"name": "ship", "description": "Outdated."}])
    client = fakes.client(format, [Reply(calls=[("a", "ship", GOOD)]), Reply("Done.")], seen=seen)
    turnkeep.run(
        session, sdk_call(format, client), [ship], format=format, model=MODELS[format], tool_context=shipped
    )
    assert shipped == [
        ([Item(sku="bolt", count=2)], Address("High St"), datetime.date(2027, 1, 5), Speed.FAST, None)
    ]
    assert faults(format, seen[1], MODELS[format]) == []
    assert [words in said(seen[0]) for words in ("What to pack.", "Look up stock.", "Outdated.")] == [
        True,
        True,
        False,
    ]
    assert "context" not in str(seen[0])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"on": "soon"}, "on: Input should be a valid date"),
        ({"speed": "warp"}, "speed: Input should be 'slow' or 'fast' (it was \"warp\")"),
        ({"items": [{"sku": "bolt", "count": 0}]}, "items.0.count: Input should be greater than 0"),
        ({"to": {}}, "to.street: Field required"),
        ({"sped": "fast"}, "sped: there is no such argument"),
        ({"context": "mine"}, "context: there is no such argument"),
    ],
)
def test_bad_arguments_go_back_in_words_and_nothing_runs(change, words):
    shipped = []
    text, is_error = told([ship], options={"tool_context": shipped}, **GOOD | change)
    assert words in text and "did not run" in text and is_error and shipped == []


def test_any_kind_of_parameter_will_do():
    def odd(first: int, /, schema: str, _id: Literal[1, 2] = 1, *rest, model_config=None, **more):
        return repr((first, schema, _id, model_config, more))

    assert (
        told([odd], name="odd", first="7", schema="x", _id=2, other=3)[0] == "(7, 'x', 2, None, {'other': 3})"
    )


class Shop:
    def __init__(self, name):
        self.name = name

    @turnkeep.tool(needs_approval=lambda call: call.input["euros"] > 50)
    def refund(self, euros: Decimal, user: str = "nobody"):
        """Refund."""
        return f"{self.name} {user} {euros!r}"


def test_a_tool_is_still_callable_and_may_be_a_method():
    north, south = Shop("north"), Shop("south")
    assert (north.refund(1), north.refund.__doc__) == ("north nobody 1", "Refund.")
    assert told([south.refund], name="refund", euros=1.5)[0] == "south nobody Decimal('1.5')"


def logged(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))


@pytest.mark.parametrize("wrap", [lambda one: functools.partial(one, user="ann"), logged])
@pytest.mark.parametrize("listed", [False, True])
def test_wrapping_a_tool_keeps_its_guard(wrap, listed):
    refund = wrap(Shop("north").refund)
    outcome = run_sync(
        asked(), script(claude(use("refund", euros=90))), [refund] if listed else {"refund": refund}
    )
    assert outcome.reason == "approval"


def orders(user, limit: int = 5, **more):
    return f"{user} {limit!r}"


@pytest.mark.parametrize("wrap", [lambda one: one, logged, functools.partial])
def test_the_model_cannot_set_a_bound_argument(wrap):
    bound = wrap(functools.partial(orders, user="ann"))
    for tools in ([bound], {"orders": bound}):
        text, is_error = told(tools, name="orders", user="bob")
        assert is_error and "user: there is no such argument" in text
    assert list(turnkeep.tool(bound).definition["input_schema"]["properties"]) == ["limit"]
    assert told([bound], name="orders", limit="2")[0] == "ann 2"
    assert told({"orders": bound}, name="orders", limit="2")[0] == "ann '2'"


def test_a_bound_argument_that_the_schema_lists_is_a_default():
    declared = [{"name": "orders", "input_schema": {"type": "object", "properties": {"limit": {}}}}]
    tools = {"orders": functools.partial(orders, user="ann", limit=1)}
    assert told(tools, session=asked(tools=declared), name="orders", limit=9)[0] == "ann 9"
    assert told(tools, options={"tools": declared}, name="orders", limit=9)[0] == "ann 9"
    assert told(tools, session=asked(tools=declared), name="orders", user="bob")[1]


def test_the_context_has_the_value_the_call_and_a_session_that_fits_the_tool():
    def plain(context: ToolContext):
        return f"{context.value} {context.call.id} {len(context.session)}"

    async def waiting(context: ToolContext[str] | None = None):
        return f"{context.value} {context.call.id} {len(await context.session.messages)}"

    for tools in ({"it": plain}, [turnkeep.tool(plain, name="it")], [turnkeep.tool(name="it")(waiting)]):
        session = turnkeep.AsyncSession(asked())
        assert told(tools, run_on_a_loop, session, "it", {"tool_context": "ann"}) == ("ann a 2", False)


def fails():
    raise KeyError("hunter22")


def test_a_failure_is_logged_with_its_traceback(run, caplog):
    assert told([fails], run, name="fails") == ("KeyError: 'hunter22'", True)
    (record,) = [one for one in caplog.records if one.levelno == logging.ERROR]
    assert record.name == "turnkeep" and "in fails" in caplog.text and "hunter22" not in record.getMessage()


def test_on_tool_error_chooses_the_words_or_ends_the_run(run):
    def reword(call, error):
        return f"{call.name} is down ({type(error).__name__})."

    def give_up(call, error):
        raise error

    assert told([fails], run, name="fails", options={"on_tool_error": reword}) == (
        "fails is down (KeyError).",
        True,
    )
    assert (
        "hunter22" in told([fails], run, name="fails", options={"on_tool_error": lambda call, error: None})[0]
    )
    with pytest.raises(KeyError):
        told([fails], run, session := asked(), "fails", {"on_tool_error": give_up})
    assert statuses(session) == ["error"] and "hunter22" not in said(session.request("anthropic"))


def with_a_connection(connection: asyncio.Lock): ...


def with_an_unknown_type(order: "Nowhere"): ...  # noqa: F821


@pytest.mark.parametrize(
    ("tools", "words"),
    [
        ([lambda: 1], "no name"),
        ([fails, fails], "two tools"),
        ([STOCK], "definitions go to the session"),
        ({"stock": STOCK}, "not a function"),
        (fails, "a list of typed functions"),
        ([with_a_connection], "'with_a_connection'.*ToolContext"),
        ([with_an_unknown_type], "Nowhere"),
    ],
)
def test_what_cannot_be_a_tool_is_refused_by_name(tools, words):
    with pytest.raises(InvalidInput, match=words):
        run_sync(asked(), script(), tools)


@pytest.mark.parametrize(
    "options", [{"timeout": 0}, {"needs_approval": "yes"}, {"safe_to_repeat": ["a"]}, {"name": 7}]
)
def test_a_tools_own_options_are_checked(options):
    with pytest.raises(InvalidInput, match=next(iter(options))):
        turnkeep.tool(fails, **options)
