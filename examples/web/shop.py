"""A made-up shop and its two tools. Every customer has the same three orders."""

import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

import turnkeep

PAYMENT_SECONDS = 1.5


@dataclass
class Order:
    number: int
    item: str
    euros: float
    status: Literal["packed", "on the van", "delivered"]


ORDERS = {
    1042: Order(1042, "Two-person tent", 189.0, "on the van"),
    1043: Order(1043, "Camping lantern", 34.5, "delivered"),
    1044: Order(1044, "Wool blanket", 79.0, "packed"),
}


class Refused(Exception):
    """Its words are fit for the customer."""


def explain(call: turnkeep.ToolCall, error: Exception) -> str:
    """What the model and the page are told of a tool's exception."""
    return str(error) if isinstance(error, Refused) else "Something went wrong on our side."


class Shop:
    def __init__(self, folder: Path) -> None:
        self._ledger = folder / "refunds.jsonl"
        self.tools = [
            turnkeep.tool(self.find_order, safe_to_repeat=True),
            turnkeep.tool(self.refund, needs_approval=True),
        ]

    def find_order(self, number: int) -> Order:
        """Look up one of the customer's orders.

        Args:
            number: The order's number, such as 1042.
        """
        if number not in ORDERS:
            raise Refused(f"There is no order {number}.")
        return ORDERS[number]

    def refund(self, number: int, euros: Annotated[float, Field(gt=0)], context: turnkeep.ToolContext) -> str:
        """Refund all or part of an order. The customer is asked to confirm it.

        Args:
            number: The order's number.
            euros: How much to pay back.
        """
        if euros > self.find_order(number).euros:
            raise Refused("That is more than the order cost.")
        with self._ledger.open("a", encoding="utf-8") as ledger:
            print(json.dumps({"customer": context.value, "order": number, "euros": euros}), file=ledger)
        # A payment service is slow to confirm. Kill the worker now, and the refund is still made once.
        time.sleep(PAYMENT_SECONDS)
        return f"{euros:.2f} euros are on their way back."
