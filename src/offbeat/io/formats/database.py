"""The result of a query to PostgreSQL or SQLite. No message holds the URL, or any part of a password in it."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from offbeat._core import lazy
from offbeat._core.errors import OffbeatError
from offbeat.io import limits
from offbeat.io.columns.table import distinct_names, object_column

_CONNECT_SECONDS = 10
# A password with a bare @, / or ? would be taken for a host or a database, and then named in the server's answer.
_POSTGRESQL = re.compile(r"postgres(?:ql)?(?:\+\w+)?(://(?:[^@/?]*@)?[^@]*)")
_SQLITE = re.compile(r"sqlite:(?://)?(.+)")
# Of the library's reasons, those about a URL's spelling quote it, and these do not.
_SAFE_REASON = re.compile(r"(connection to server|could not translate host name).*")
_SPELLING = "Write it as postgresql://USER@HOST/DB or sqlite:///FILE, with %40 for an @ in a password, and so on."


def query_table(url: str, sql: str) -> pl.DataFrame:
    """The rows that a query gives. It may not write."""
    if path := sqlite_file(url):
        return _from_sqlite(path, sql)
    if not (address := _POSTGRESQL.fullmatch(url)):
        raise OffbeatError(f"The database's URL cannot be read. {_SPELLING}")
    lazy.require("database", "adbc_driver_postgresql", purpose="read from PostgreSQL")
    return _from_postgresql(f"postgresql{address[1]}", sql)


def sqlite_file(url: str | None) -> Path | None:
    """The file that a URL names, if any. Programs differ on whether sqlite:///a/b starts at the root, so both do."""
    if not (address := _SQLITE.fullmatch(url or "")):
        return None
    written = unquote(address[1])
    relative = Path(written.removeprefix("/")).expanduser()
    return Path(written) if Path(written).exists() and not relative.exists() else relative


def _from_sqlite(path: Path, sql: str) -> pl.DataFrame:
    if not path.is_file():
        raise OffbeatError(f"There is no database file {path}.")
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            cursor = connection.execute(sql)
            names = distinct_names(column[0] for column in cursor.description or ())
            rows = cursor.fetchmany(limits.MAX_CELLS // max(len(names), 1) + 1)
    except sqlite3.Error as error:
        raise OffbeatError(f"The query failed: {error}.") from None
    limits.check(len(rows) * len(names), limits.MAX_CELLS, "cells or more")
    return pl.DataFrame({name: object_column([row[place] for row in rows]) for place, name in enumerate(names)})


def _from_postgresql(url: str, sql: str) -> pl.DataFrame:
    from adbc_driver_postgresql import dbapi

    from offbeat.io.formats.arrow_input import from_arrow

    if "connect_timeout=" not in url:
        url += f"{'&' if '?' in url else '?'}connect_timeout={_CONNECT_SECONDS}"
    try:
        connection = dbapi.connect(url)
    except dbapi.Error as error:
        reason = _SAFE_REASON.search(str(error))
        advice = f"{reason[0].rstrip('.')}." if reason else f"its URL cannot be read. {_SPELLING}"
        raise OffbeatError(f"Cannot connect to the database: {advice}") from None
    try:
        with connection, connection.cursor() as cursor:
            cursor.execute("set transaction read only")
            cursor.execute(sql)
            return from_arrow(cursor.fetch_arrow_table()).frame
    except (dbapi.Error, OSError, ValueError) as error:
        raise OffbeatError(f"The query failed: {_server_words(error)}.") from None


def _server_words(error: Exception) -> str:
    return str(error).rpartition("ERROR:")[2].strip().partition("\n")[0].rstrip(".")
