"""The file's format, as forward-only migrations. The statements of a released version never change."""

from __future__ import annotations

import sqlite3

from tablua.errors import RecordError, brief

# Version 6 is the format of the Lua original, whose files differ only in having a rowid on every table.
# Here `tablua_outcome` and `tablua_run` keep theirs, as the order in which rows came.
_V6 = """
create table if not exists tablua_meta (key text primary key, value text) without rowid;
create table if not exists tablua_state (
  task text not null, n integer not null, stage text not null default '',
  passed integer, total integer, pass real, stalls integer not null default 0,
  last_verb text not null default '', last_outcome text not null default '', cause text not null default '',
  pages_ok integer, own_checks integer not null default 0,
  ask text not null default '', versions text not null default '{}', at text,
  primary key (task, n)) without rowid;
create table if not exists tablua_candidate (
  task text not null, n integer not null, move text not null,
  jev_p real, jev_conf real, jev_margin real, jev_form text not null default 'choice',
  p_progress real, p_ship real, cost_q50 real, cost_q90 real, explored integer not null default 0,
  primary key (task, n, move)) without rowid;
create table if not exists tablua_decision (
  task text not null, n integer not null, chosen text not null, by text not null,
  propensity real, policy text not null default '', at text,
  primary key (task, n)) without rowid;
create table if not exists tablua_action (
  task text not null, n integer not null, i integer not null, cmd text not null default '',
  file_kind text not null default '', op text not null default '', target text not null default '',
  bytes integer, exit integer, duration_ms real,
  primary key (task, n, i));
create table if not exists tablua_outcome (
  task text not null, n integer not null, verb text not null,
  outcome text not null
    check (outcome = 'complete' or outcome = 'broken' or outcome = 'no_effect' or outcome = 'denied'),
  progress integer not null, regressed integer not null default 0, same_failure integer not null default 0,
  passed integer, total integer, failing text not null default '[]', note text not null default '',
  primary key (task, n));
create table if not exists tablua_run (
  task text primary key, shipped integer, answered integer, works integer, right integer, changed integer,
  steps integer, cost real, at text);
create table if not exists tablua_effect (
  task text not null, n integer not null, keyword text not null, arg text not null default '',
  primary key (task, n, keyword, arg)) without rowid;
create table if not exists tablua_prediction (
  task text not null, n integer not null, head text not null, move text not null, p real not null,
  primary key (task, n, head, move)) without rowid;
create table if not exists tablua_feature (
  task text not null, n integer not null, name text not null, value real, form text not null default '',
  primary key (task, n, name)) without rowid;
create table if not exists tablua_label (
  task text not null, n integer not null, head text not null, value real not null, source text not null, at text,
  primary key (task, n, head, source)) without rowid;
create table if not exists tablua_fit (
  head text not null, schema text not null, id text not null, rows integer not null, at text,
  primary key (head, schema));
create table if not exists tablua_gate (
  name text primary key, predicate text not null, version integer not null default 1, retired_by text);
create table if not exists tablua_section (
  file text not null, n integer not null, kind text not null, lang text not null default '',
  body text not null default '', primary key (file, n));
create table if not exists tablua_unit (
  file text not null, section integer not null, n integer not null, kind text not null,
  name text not null default '', source text not null, primary key (file, section, n));
create table if not exists tablua_scenario (
  file text not null, n integer not null, name text not null, text text not null, primary key (file, n));
create table if not exists tablua_line (
  file text not null, scenario integer not null, n integer not null, keyword text not null, text text not null,
  primary key (file, scenario, n));
create table if not exists tablua_link (
  file text not null, kind text not null, source text not null, target text not null,
  found integer not null default 0, primary key (file, kind, source, target))
"""

_V7 = """
alter table tablua_action add column output text not null default '';
alter table tablua_run add column ending text;
alter table tablua_run add column reason text not null default '';
alter table tablua_fit add column model blob;
alter table tablua_section add column executable integer not null default 0;
alter table tablua_link add column line integer;
alter table tablua_link add column route text not null default '';

drop view if exists tablua_break;
create view tablua_break as
  select file, kind, source, target from tablua_link l where found = 0 and (
    kind in ('line', 'press', 'field', 'see', 'get', 'renders', 'parses')
    or kind = 'post' and target not in (select name from tablua_unit where kind = 'action')
      and target not in (select target from tablua_link where kind = 'defines')
    or kind = 'reads' and (target, route) not in (select target, route from tablua_link where kind = 'sends'))
  union all select file, 'orphan', name, name from tablua_unit where kind = 'action'
    and name not in (select target from tablua_link where kind = 'post')
  union all select file, 'orphan', target, target from tablua_link where kind = 'defines' and found = 0
    and (route != '' or target not in (select target from tablua_link where kind = 'post'));

create table tablua_task (
  id integer primary key, task text not null unique, name text not null, attempt integer not null,
  problem text not null, uid text not null, gateset text not null default '',
  trial text not null default '', arm text not null default '', at text);
create index tablua_task_name on tablua_task (name, attempt);
create index tablua_task_uid on tablua_task (uid);
create table tablua_step (
  task text not null, n integer not null, call integer, result integer, failure integer,
  changing integer not null, waiting integer not null, new integer not null,
  was_failing integer not null, rounds integer not null, repeats integer not null,
  error text not null, size integer not null, exit integer, skipped integer, reasons text,
  pages_ok integer, undefined integer, cost real, tokens_in integer, tokens_out integer, call_id text,
  primary key (task, n)) without rowid;
create table tablua_fact (
  task text not null, n integer not null, name text not null, value not null, boolean integer not null,
  primary key (task, n, name)) without rowid;
create table tablua_hold (
  task text not null, n integer not null, move text not null, gate text not null,
  kind text not null check (kind in ('withheld', 'refused', 'watched', 'overridden')),
  primary key (task, n, move, gate, kind)) without rowid;
create table tablua_pending (
  task text not null, call_id text not null, move text not null, cmd text not null, by text not null,
  changing integer not null, waiting integer not null, at text);
create index tablua_pending_task on tablua_pending (task);
create table tablua_switch (
  task text not null, n integer not null, gateset text not null, primary key (task, n)) without rowid;
create table tablua_kept (task text not null, key text not null, value text not null, primary key (task, key));
create table tablua_experiment (
  id integer primary key, gate text not null, predicate text not null, problems text not null,
  margin real not null, seed integer not null, at text);
create table tablua_arm (
  experiment integer not null, pair integer not null, arm text not null check (arm in ('on', 'off')),
  task text not null, works integer, steps integer not null, cost real, fired integer not null,
  error text not null, primary key (experiment, pair, arm)) without rowid;

create table tablua_gate_before as select * from tablua_gate;
drop table tablua_gate;
create table tablua_gate (
  name text not null, predicate text not null, version integer not null default 1, retired_by text,
  state text not null default 'on' check (state in ('on', 'off', 'watching')), gateset text not null default '',
  fixed integer not null default 0, primary key (gateset, name));
insert into tablua_gate (name, predicate, version, retired_by, state)
  select name, predicate, version, retired_by, iif(retired_by is null, 'on', 'off') from tablua_gate_before;
drop table tablua_gate_before
"""

MIGRATIONS = {6: _V6, 7: _V7}
VERSION = max(MIGRATIONS)


def version_of(sql: sqlite3.Cursor, name: str) -> int:
    """The file's format, or 0 if it holds no record yet. Refuses one that this release cannot read."""
    kinds = dict(sql.execute("select name, type from sqlite_master where name like 'tablua!_%' escape '!'"))
    for view in (table for table, kind in kinds.items() if kind == "view"):
        # Reading a view would run its author's SQL.
        if any(f" {view.lower()} (" in script for script in MIGRATIONS.values()):
            raise RecordError(f"{name}: {view} is a view, where a record has a table; use another file")
    rows = (
        "tablua_meta" in kinds
        and sql.execute("select value from tablua_meta where key = 'version'").fetchall()
    )
    found = str(rows[0][0]) if rows else "0"
    if not found.isdecimal():
        raise RecordError(
            f"{name}: its format version is {brief(found)}, not a number; restore it from a copy"
        )
    if int(found) > VERSION:
        raise RecordError(
            f"{name} has format version {found}, newer than this release reads ({VERSION}); upgrade Tablua"
        )
    return int(found)


def migrate_once(sql: sqlite3.Cursor, name: str) -> int:
    """Applies the next migration. The caller holds the write lock, so the version read here stands."""
    version = version_of(sql, name)
    if version == VERSION:
        return version
    version = min(number for number in MIGRATIONS if number > version)
    # Triggers are set aside, so that opening someone else's file runs nothing of theirs.
    triggers = sql.execute(
        "select name, sql from sqlite_master where type = 'trigger' and tbl_name like 'tablua!_%' escape '!'"
    ).fetchall()
    for trigger, _ in triggers:
        sql.execute('drop trigger "{}"'.format(trigger.replace('"', '""')))
    for statement in MIGRATIONS[version].split(";"):  # executescript would commit
        sql.execute(statement)
    sql.execute("insert or replace into tablua_meta values ('version', ?)", (str(version),))
    for _, definition in triggers:
        sql.execute(definition)
    return version
