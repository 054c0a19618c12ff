"""The support desk's tools. They know no framework, and every example uses them unchanged."""

import datetime as dt
import sqlite3
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from toolbind import FromContext, FromServices, ToolError, Toolset, ai_function

Status = Literal["open", "shipped", "delivered", "refunded"]


class Order(BaseModel):
    id: int
    item: str
    status: Status
    total: Decimal
    placed: dt.date


@ai_function(read_only=True)
def get_order(order_id: int, user: FromContext[str], db: FromServices[sqlite3.Connection]) -> Order:
    """Look up one of the customer's orders.

    Args:
        order_id: The number on the confirmation.
    """
    row = db.execute("SELECT * FROM orders WHERE id = ? AND customer = ?", (str(order_id), user)).fetchone()
    if row is None:
        raise ToolError(f"The customer has no order {order_id}.")
    return Order(**row)


@ai_function(read_only=True)
def search_orders(
    user: FromContext[str],
    db: FromServices[sqlite3.Connection],
    status: Status | None = None,
    since: dt.date | None = None,
    limit: Annotated[int, Field(ge=1, le=50)] = 10,
) -> list[Order]:
    """List the customer's orders, the newest first.

    Args:
        status: Only orders in this state.
        since: Only orders placed on or after this day.
        limit: The most orders to list.
    """
    rows = db.execute(
        """SELECT * FROM orders
           WHERE customer = :user AND (:status IS NULL OR status = :status) AND (:since IS NULL OR placed >= :since)
           ORDER BY placed DESC LIMIT :limit""",
        {"user": user, "status": status, "since": since and since.isoformat(), "limit": limit},
    )
    return [Order(**row) for row in rows]


@ai_function(requires_approval=True)
def refund_order(order_id: int, user: FromContext[str], db: FromServices[sqlite3.Connection]) -> Order:
    """Refund one of the customer's orders in full.

    Args:
        order_id: The number on the confirmation.
    """
    order = get_order(order_id, user, db)
    if not db.execute(
        "UPDATE orders SET status = 'refunded' WHERE id = ? AND status != 'refunded'", (order.id,)
    ).rowcount:
        raise ToolError(f"Order {order_id} was refunded already.")
    return get_order(order_id, user, db)


def open_database(path: str = ":memory:") -> sqlite3.Connection:
    """A small shop. From async code the tools run on worker threads, so the connection is made to be shared."""
    db = sqlite3.connect(path, check_same_thread=False, isolation_level=None, cached_statements=0)
    db.row_factory = sqlite3.Row
    db.executescript(
        """
        CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, customer, item, status, total TEXT, placed);
        INSERT OR IGNORE INTO orders VALUES
            (1001, 'ann', 'Kettle', 'delivered', '39.90', '2026-11-02'),
            (1002, 'ann', 'Desk lamp', 'shipped', '24.50', '2026-12-14'),
            (1003, 'bob', 'Headphones', 'shipped', '129.00', '2026-12-15'),
            (1004, 'ann', 'Notebook', 'open', '6.20', '2026-12-28');
        """
    )
    return db


def support_tools(db: sqlite3.Connection | None = None) -> Toolset:
    """The tools on a database. Say who is signed in with `.scoped(context={"user": ...})`."""
    return Toolset([get_order, search_orders, refund_order], services={sqlite3.Connection: db or open_database()})


tools = support_tools().scoped(context={"user": "ann"})
"""Ready to use, with one customer signed in."""
