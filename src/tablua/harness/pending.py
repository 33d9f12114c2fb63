"""Calls that are under way. They get a step's number only when they end, as parallel calls end in any order."""

from __future__ import annotations

from sqlite3 import Cursor

from tablua.harness.journal import Entry, Journal
from tablua.record import Call, writing
from tablua.record.text import call_key


def add(sql: Cursor, task: str, call_id: str, call: Call, cmd: str, by: str) -> None:
    if call_id:
        remove(sql, task, call_id, call.move)
    row = (task, call_id, call.move, cmd, by, call.changing, call.waiting, writing.now())
    sql.execute("insert into tablua_pending values (?, ?, ?, ?, ?, ?, ?, ?)", row)


def remove(sql: Cursor, task: str, call_id: str, move: str) -> None:
    """Forgets the call with this id, or with no id, the oldest of this move."""
    oldest = (
        "select min(rowid) from tablua_pending where task = ?1 and call_id = ?2 and (?2 != '' or move = ?3)"
    )
    sql.execute(f"delete from tablua_pending where rowid = ({oldest})", (task, call_id, move))


def cut_off(sql: Cursor, journal: Journal) -> None:
    """Makes each call that never ended a step with no outcome."""
    query = "select call_id, move, cmd, by, changing, waiting, at from tablua_pending where task = ? order by rowid"
    for call_id, move, cmd, by, changing, waiting, at in sql.execute(query, (journal.task,)).fetchall():
        call = Call(move, call_key(move, cmd) if cmd else None, bool(changing), bool(waiting))
        journal.append(sql, call, None, Entry(cmd, by=by, call_id=call_id or None, at=at))
        remove(sql, journal.task, call_id, move)
