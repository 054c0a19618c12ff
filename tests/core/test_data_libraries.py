"""Results from the libraries that applications keep their data in: whole, or refused."""

import datetime as dt
import enum
import io
import itertools
import sqlite3
from collections import UserString
from email.message import EmailMessage
from typing import Annotated, Any
from xml.etree import ElementTree

import httpx2
import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
import sqlmodel
from django.utils.datastructures import MultiValueDict
from django.utils.functional import lazystr
from pydantic import BaseModel, Field, PlainSerializer, create_model
from sqlalchemy import orm

from core.support import SECRET, call, python, read, refusal, shown, withheld
from toolbind import Toolset


class Public(BaseModel):
    name: str


class Base(orm.DeclarativeBase): ...


class User(Base):
    __tablename__ = "users"
    name: orm.Mapped[str] = orm.mapped_column(primary_key=True)
    password: orm.Mapped[str]


class Ticket(sqlmodel.SQLModel, table=True):
    __tablename__ = "core_tickets"
    id: int | None = sqlmodel.Field(default=None, primary_key=True)
    title: str
    priority: int = sqlmodel.Field(default=1, le=5)
    due: dt.date | None = None


@pytest.fixture
def session():
    engine = sa.create_engine("sqlite://")
    Base.metadata.create_all(engine)
    Ticket.__table__.create(engine)
    with orm.Session(engine) as session:
        session.add(User(name="ann", password=SECRET))
        yield session
    engine.dispose()


def test_sqlalchemy_results_are_narrowed(session):
    table, entity = sa.select(User.__table__), sa.select(User)
    for rows in session.execute(table), session.execute(table).mappings(), session.scalars(entity), session.query(User):
        assert shown(rows, list[Public]) == [{"name": "ann"}]
    counted = session.execute(sa.select(User, sa.func.count())).all()
    assert shown(counted, list[tuple[Public, int]]) == [[{"name": "ann"}, 1]]
    assert shown(counted, list[sa.Row[Public, int]]) == [{"User": {"name": "ann"}, "count": 1}]
    assert "declare a return type" in withheld(session.scalar(entity))


def test_sqlalchemy_rows_keep_their_names_unless_declared_as_tuples(session):
    query = sa.text("select 7 as count, 8 as keys")
    assert shown(session.execute(query)) == shown(session.execute(query).all(), list[dict]) == [{"count": 7, "keys": 8}]
    assert shown(session.execute(query).all(), list[tuple[int, int]]) == [[7, 8]]


def test_repeated_columns_are_refused_where_one_would_be_lost(session):
    query = "select 1 as id, 2 as id, 'ann' as name"
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    for row in connection.execute(query).fetchone(), session.execute(sa.text(query)).one():
        assert "'id'" in withheld(row)
        assert shown(row, Public) == {"name": "ann"}
    assert "'name'" in withheld(connection.execute("select 1 as name, 2 as name").fetchone(), Public)
    withheld(session.execute(sa.text(query)).mappings().one())
    connection.close()


@pytest.mark.parametrize("hint", [Ticket, ..., Ticket | None])
def test_an_expired_row_is_loaded_or_refused(session, hint):
    session.add(ticket := Ticket(title="Printer"))
    session.commit()
    assert shown(ticket, hint) == {"id": 1, "title": "Printer", "priority": 1, "due": None}
    session.commit()
    session.close()
    assert "expire_on_commit" in withheld(ticket, hint)


def test_a_sqlmodel_table_is_validated_as_an_argument():
    (ticket,) = read(list[Ticket], '[{"title": "Printer", "due": "2030-01-02", "priority": "2"}]')
    assert (type(ticket), ticket.due, ticket.priority) == (Ticket, dt.date(2030, 1, 2), 2)
    assert "priority" in refusal(Ticket, '{"title": "Printer", "priority": 99}')
    assert "title: required" in refusal(Ticket, "{}")
    form = create_model("Form", __base__=sqlmodel.SQLModel, ticket=(Ticket, ...))
    assert "priority" in refusal(form, '{"ticket": {"title": "Printer", "priority": 99}}')
    assert "unknown name" in refusal(Ticket, '{"title": "Printer", "titel": "x"}')


SALES = pd.DataFrame({"city": ["Oslo", "Oslo", "Lima"], "orders": [3, 5, None]})
WHEN = "2030-01-02T03:04:05"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (SALES[1:], [{"city": "Oslo", "orders": 5}, {"city": "Lima", "orders": None}]),
        (SALES.groupby("city").sum(), [{"city": "Lima", "orders": 0}, {"city": "Oslo", "orders": 8}]),
        (SALES[:1].set_index("city", drop=False), [{"city": "Oslo", "orders": 3}]),
        (SALES.describe()[:1], [{"index": "count", "orders": 2}]),
        (SALES[:1].groupby("city").agg(["min", "max"]), [{"city": "Oslo", "orders,min": 3, "orders,max": 3}]),
        (SALES["city"].value_counts(), {"Oslo": 2, "Lima": 1}),
        (SALES["orders"][1:], {"1": 5, "2": None}),
        (SALES["city"].unique(), ["Oslo", "Lima"]),
        (pd.DataFrame({"at": pd.to_datetime([WHEN, None]), "n": pd.array([None, 2**60], "Int64")}),
         [{"at": WHEN, "n": None}, {"at": None, "n": 2**60}]),
        ([pd.NA, pd.NaT, pd.Period("2030-01"), pd.Timedelta(hours=1)], [None, None, "2030-01", "PT1H"]),
        ([pd.Timestamp(WHEN + ".000000001")], [WHEN + ".000000001"]),
        (np.array([WHEN, "NaT"], "datetime64[ns]"), [WHEN, None]),
        ([np.datetime64(WHEN + ".000000001"), np.datetime64("2030-01-02")], [WHEN + ".000000001", "2030-01-02"]),
        ([np.timedelta64(3600 * 10**9, "ns"), np.timedelta64(5, "ns"), np.timedelta64(2, "M")],
         ["PT1H", "PT0.000000005S", "P2M"]),
        (np.array([(1, 0.5)], [("n", int), ("share", float)]), [{"n": 1, "share": 0.5}]),
        ({np.int64(1): np.float32(0.5)}, {"1": 0.5}),
    ],
    ids=lambda each: type(each).__name__,
)  # fmt: skip
def test_pandas_and_numpy(value, expected):
    assert shown(value) == expected


def test_a_dataframe_is_narrowed_by_the_declared_type():
    frame = pd.DataFrame({"name": ["ann"], "password": [SECRET]})
    assert shown(frame, list[Public]) == [shown(frame.iloc[0], Public)] == [{"name": "ann"}]
    assert shown(frame["name"], list[str]) == ["ann"]
    assert shown(frame[["name"]], pd.DataFrame | Public) == [{"name": "ann"}]
    assert "no JSON form" in withheld(frame.groupby("name"))


class Colour(enum.Enum):
    RED = "red"


class Clash(BaseModel):
    a: int = Field(1, serialization_alias="b")
    b: int = 2


class Frozen(BaseModel, frozen=True):
    password: str


@pytest.mark.parametrize(
    ("value", "hint"),
    [
        ({1: "a", "1": "b"}, ...),
        ({True: "a", "true": "b"}, dict[Any, str]),
        ([{Colour.RED: 1, "red": 2}], list[dict[str, int]]),
        ({"a": 1, "b": 2}, dict[Annotated[str, PlainSerializer(lambda key: "*")], int]),
        (Clash(), Clash),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ...),
        (pd.Series([1, 2], ["a", "a"]), ...),
        (httpx2.QueryParams("tag=a&tag=b"), ...),
        (MultiValueDict({"tag": ["a", "b"]}), ...),
    ],
    ids=lambda each: type(each).__name__,
)
def test_keys_that_collide_are_refused(value, hint):
    assert "Give each its own name" in withheld(value, hint)


def test_a_record_is_no_key():
    assert "can't be a key" in withheld({Frozen(password=SECRET): 1})


def test_an_iterator_that_reuses_its_items_loses_none():
    def grouped():
        return itertools.groupby(["ant", "ape", "bee", "cow", "cat"], key=lambda word: word[0])

    def reusing():
        record = {}
        for record["n"] in range(5):
            yield record

    expected = [["a", ["ant", "ape"]], ["b", ["bee"]], ["c", ["cow", "cat"]]]
    assert shown(grouped()) == shown({"all": grouped()})["all"] == expected
    assert shown(reusing()) == [{"n": n} for n in range(5)]
    assert "used up" in withheld(list(grouped()))


@pytest.mark.parametrize("hint", [..., str, list[str], Public])
def test_a_lazy_string_is_a_string(hint):
    assert shown(lazystr("Sent"), hint) == shown(UserString("Sent"), hint) == "Sent"
    assert shown({"status": lazystr("Sent")}) == {"status": "Sent"}


@pytest.mark.parametrize("hint", [..., list[Any]])
@pytest.mark.parametrize(
    "value", [io.BytesIO(b"a\nb"), io.StringIO("a"), ElementTree.fromstring("<a><b>c</b></a>"), EmailMessage()]
)
def test_what_only_looks_like_a_container_is_refused(value, hint):
    assert "Return its content" in withheld(value, hint)


def test_the_name_of_a_class_decides_nothing():
    class TooLarge: ...

    (result,) = Toolset([lambda: [TooLarge()]]).call([call("lambda")])
    assert result.text == "The tool did run, but its result can't be shown."


def test_core_imports_none_of_these_libraries():
    code = """
        import collections, sys, toolbind
        toolbind.ai_function(lambda: collections.deque([1])).invoke()
        print({"pandas", "numpy", "sqlalchemy", "django"} & sys.modules.keys())
    """
    assert python(code) == "set()"


def test_a_row_of_a_frame_is_no_list_of_records():
    user = {"name": "ann", "password": SECRET}
    withheld(pd.DataFrame([user]).iloc[0], list[Public])
    assert shown(pd.Series([user, None]), list[Public | None]) == [{"name": "ann"}, None]


class DataclassBase(orm.MappedAsDataclass, orm.DeclarativeBase): ...


class Shelf(DataclassBase):
    __tablename__ = "shelves"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True, init=False)
    books: orm.Mapped[list["Book"]] = orm.relationship(back_populates="shelf", default_factory=list)


class Book(DataclassBase):
    __tablename__ = "books"
    title: orm.Mapped[str] = orm.mapped_column(primary_key=True)
    shelf_id: orm.Mapped[int] = orm.mapped_column(sa.ForeignKey("shelves.id"), init=False)
    shelf: orm.Mapped[Shelf] = orm.relationship(back_populates="books", init=False)


def test_a_mapped_dataclass_keeps_its_generated_columns(session):
    DataclassBase.metadata.create_all(session.connection())
    session.add(shelf := Shelf([Book("Emma")]))
    session.commit()
    assert shown(shelf, Shelf) == {"id": 1, "books": [{"title": "Emma", "shelf_id": 1}]}


def test_a_django_query_is_read_in_the_functions_own_transaction(tmp_path):
    code = """
        import asyncio, os, django
        from django.conf import settings
        from pydantic import BaseModel
        from toolbind import FromServices, FunctionCallContent, PerCall, Toolset

        database = {"ENGINE": "django.db.backends.sqlite3", "NAME": os.environ["DATABASE"]}
        apps = ["django.contrib.auth", "django.contrib.contenttypes"]
        settings.configure(DATABASES={"default": database}, INSTALLED_APPS=apps)
        django.setup()
        from django.contrib.auth.models import Group, Permission, User
        from django.contrib.contenttypes.models import ContentType
        from django.db import connection, transaction

        with connection.schema_editor() as editor:
            for model in ContentType, Permission, Group, User:
                editor.create_model(model)

        class Team(BaseModel):
            name: str

        class Member(BaseModel):
            username: str
            groups: list[Team]

        def join(name: str, atomic: FromServices[transaction.Atomic]) -> list[Member]:
            User.objects.create(username=name).groups.create(name=name.upper())
            return User.objects.filter(username=name)

        tools = Toolset([join], services={transaction.Atomic: PerCall(lambda: transaction.atomic())})
        print(tools.call([FunctionCallContent("1", "join", {"name": "a"})])[0].text)
        print(asyncio.run(tools.acall([FunctionCallContent("2", "join", {"name": "b"})]))[0].text)
    """
    assert python(code, DATABASE=str(tmp_path / "django.db")).splitlines() == [
        '[{"username":"a","groups":[{"name":"A"}]}]',
        '[{"username":"b","groups":[{"name":"B"}]}]',
    ]
