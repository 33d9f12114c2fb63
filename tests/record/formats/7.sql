BEGIN TRANSACTION;
CREATE TABLE tablua_action (
  task text not null, n integer not null, i integer not null, cmd text not null default '',
  file_kind text not null default '', op text not null default '', target text not null default '',
  bytes integer, exit integer, duration_ms real, output text not null default '',
  primary key (task, n, i));
INSERT INTO "tablua_action" VALUES('ticket',1,1,'pytest','','','',NULL,1,NULL,'1 failed');
INSERT INTO "tablua_action" VALUES('ticket',2,1,'app.py','','','',NULL,NULL,NULL,'');
INSERT INTO "tablua_action" VALUES('ticket',2,2,'','py','write_file','app.py',20,NULL,NULL,'');
INSERT INTO "tablua_action" VALUES('ticket',3,1,'app.py','','','',NULL,NULL,NULL,'text');
INSERT INTO "tablua_action" VALUES('ticket',4,1,'app.py','','','',NULL,NULL,NULL,'text');
INSERT INTO "tablua_action" VALUES('ticket',5,1,'app.py','','','',NULL,NULL,NULL,'The gate same_call holds read: this call has already given the same result twice, and nothing new has happened since. Still open: test, edit.');
INSERT INTO "tablua_action" VALUES('ticket#2',1,1,'app.py','','','',NULL,NULL,NULL,'text');
INSERT INTO "tablua_action" VALUES('ticket#2',2,1,'app.py','','','',NULL,NULL,NULL,'text');
CREATE TABLE tablua_arm (
  experiment integer not null, pair integer not null, arm text not null check (arm in ('on', 'off')),
  task text not null, works integer, steps integer not null, cost real, fired integer not null,
  error text not null, primary key (experiment, pair, arm)) without rowid;
CREATE TABLE tablua_candidate (
  task text not null, n integer not null, move text not null,
  jev_p real, jev_conf real, jev_margin real, jev_form text not null default 'choice',
  p_progress real, p_ship real, cost_q50 real, cost_q90 real, explored integer not null default 0,
  primary key (task, n, move)) without rowid;
INSERT INTO "tablua_candidate" VALUES('ticket',1,'edit',0.3,NULL,3.99999999999999966693e-01,'choice',0.4,NULL,NULL,NULL,0);
INSERT INTO "tablua_candidate" VALUES('ticket',1,'test',0.7,NULL,3.99999999999999966693e-01,'choice',0.6,NULL,NULL,NULL,0);
CREATE TABLE tablua_decision (
  task text not null, n integer not null, chosen text not null, by text not null,
  propensity real, policy text not null default '', at text,
  primary key (task, n)) without rowid;
INSERT INTO "tablua_decision" VALUES('ticket',1,'test','jev',1.0,'off','2027-01-02T18:12:58Z');
INSERT INTO "tablua_decision" VALUES('ticket',2,'edit','host',1.0,'','2027-01-02T18:12:58Z');
INSERT INTO "tablua_decision" VALUES('ticket',3,'read','host',1.0,'','2027-01-02T18:12:58Z');
INSERT INTO "tablua_decision" VALUES('ticket',4,'read','host',1.0,'','2027-01-02T18:12:58Z');
INSERT INTO "tablua_decision" VALUES('ticket',5,'read','host',1.0,'','2027-01-02T18:12:58Z');
INSERT INTO "tablua_decision" VALUES('ticket#2',1,'read','host',1.0,'','2027-01-02T18:12:58Z');
INSERT INTO "tablua_decision" VALUES('ticket#2',2,'read','host',1.0,'','2027-01-02T18:12:58Z');
CREATE TABLE tablua_effect (
  task text not null, n integer not null, keyword text not null, arg text not null default '',
  primary key (task, n, keyword, arg)) without rowid;
INSERT INTO "tablua_effect" VALUES('ticket',1,'Command Failed','');
INSERT INTO "tablua_effect" VALUES('ticket',1,'Step Broken','');
INSERT INTO "tablua_effect" VALUES('ticket',1,'Tests First Ran','');
INSERT INTO "tablua_effect" VALUES('ticket',2,'Same Failure','');
INSERT INTO "tablua_effect" VALUES('ticket',2,'Same Line Failing','test_add');
INSERT INTO "tablua_effect" VALUES('ticket',2,'Step Complete','');
INSERT INTO "tablua_effect" VALUES('ticket',3,'Step Complete','');
INSERT INTO "tablua_effect" VALUES('ticket',4,'Step No Effect','');
INSERT INTO "tablua_effect" VALUES('ticket',5,'Step Blocked','');
INSERT INTO "tablua_effect" VALUES('ticket#2',1,'Step Complete','');
INSERT INTO "tablua_effect" VALUES('ticket#2',2,'Step No Effect','');
CREATE TABLE tablua_experiment (
  id integer primary key, gate text not null, predicate text not null, problems text not null,
  margin real not null, seed integer not null, at text);
CREATE TABLE tablua_fact (
  task text not null, n integer not null, name text not null, value not null, boolean integer not null,
  primary key (task, n, name)) without rowid;
INSERT INTO "tablua_fact" VALUES('ticket',0,'agent','gpt-4',0);
INSERT INTO "tablua_fact" VALUES('ticket',0,'paid',1,1);
CREATE TABLE tablua_feature (
  task text not null, n integer not null, name text not null, value real, form text not null default '',
  primary key (task, n, name)) without rowid;
INSERT INTO "tablua_feature" VALUES('ticket',1,'risk',0.1,'');
CREATE TABLE tablua_fit (
  head text not null, schema text not null, id text not null, rows integer not null, at text, model blob,
  primary key (head, schema));
CREATE TABLE tablua_gate (
  name text not null, predicate text not null, version integer not null default 1, retired_by text,
  state text not null default 'on' check (state in ('on', 'off', 'watching')), gateset text not null default '',
  fixed integer not null default 0, primary key (gateset, name));
INSERT INTO "tablua_gate" VALUES('same_call','Scenario: this call has already given the same result twice, and nothing new has happened since
  # gate: same_call
  Given the same call has given the same result 2 times, with nothing new since the first of them
  Then the call is refused
  # because: any | the same call has given the same result 2 times | Step Complete | less',1,NULL,'on','e8b1dc4dc457',0);
INSERT INTO "tablua_gate" VALUES('same_failure','Scenario: two changes have left the same failure, so look into it before a third
  # gate: same_failure
  Given Same Failure after 2 changes running
  When the last step showed the failure
  Then no changing move is offered
  # because: any | Same Failure after 2 changes running | More Passing | less',1,NULL,'watching','e8b1dc4dc457',0);
CREATE TABLE tablua_hold (
  task text not null, n integer not null, move text not null, gate text not null,
  kind text not null check (kind in ('withheld', 'refused', 'watched', 'overridden')),
  primary key (task, n, move, gate, kind)) without rowid;
INSERT INTO "tablua_hold" VALUES('ticket',5,'read','same_call','refused');
CREATE TABLE tablua_kept (task text not null, key text not null, value text not null, primary key (task, key));
INSERT INTO "tablua_kept" VALUES('ticket#2','notes','mine');
CREATE TABLE tablua_label (
  task text not null, n integer not null, head text not null, value real not null, source text not null, at text,
  primary key (task, n, head, source)) without rowid;
INSERT INTO "tablua_label" VALUES('ticket',2,'contrib',0.0,'jev','2027-01-02T18:12:58Z');
CREATE TABLE tablua_line (
  file text not null, scenario integer not null, n integer not null, keyword text not null, text text not null,
  primary key (file, scenario, n));
CREATE TABLE tablua_link (
  file text not null, kind text not null, source text not null, target text not null,
  found integer not null default 0, line integer, route text not null default '', primary key (file, kind, source, target));
CREATE TABLE tablua_meta (key text primary key, value text) without rowid;
INSERT INTO "tablua_meta" VALUES('changes','["edit"]');
INSERT INTO "tablua_meta" VALUES('version','7');
INSERT INTO "tablua_meta" VALUES('waits','["status"]');
CREATE TABLE tablua_outcome (
  task text not null, n integer not null, verb text not null,
  outcome text not null
    check (outcome = 'complete' or outcome = 'broken' or outcome = 'no_effect' or outcome = 'denied'),
  progress integer not null, regressed integer not null default 0, same_failure integer not null default 0,
  passed integer, total integer, failing text not null default '[]', note text not null default '',
  primary key (task, n));
INSERT INTO "tablua_outcome" VALUES('ticket',1,'test','broken',0,0,0,1,2,'["test_add"]','');
INSERT INTO "tablua_outcome" VALUES('ticket',2,'edit','complete',0,0,1,1,2,'["test_add"]','');
INSERT INTO "tablua_outcome" VALUES('ticket',3,'read','complete',1,0,0,NULL,NULL,'[]','');
INSERT INTO "tablua_outcome" VALUES('ticket',4,'read','no_effect',0,0,0,NULL,NULL,'[]','');
INSERT INTO "tablua_outcome" VALUES('ticket',5,'read','denied',0,0,0,NULL,NULL,'[]','');
INSERT INTO "tablua_outcome" VALUES('ticket#2',1,'read','complete',1,0,0,NULL,NULL,'[]','');
INSERT INTO "tablua_outcome" VALUES('ticket#2',2,'read','no_effect',0,0,0,NULL,NULL,'[]','');
CREATE TABLE tablua_pending (
  task text not null, call_id text not null, move text not null, cmd text not null, by text not null,
  changing integer not null, waiting integer not null, at text);
INSERT INTO "tablua_pending" VALUES('ticket#2','','edit','app.py','host',1,0,'2027-01-02T18:12:58Z');
CREATE TABLE tablua_prediction (
  task text not null, n integer not null, head text not null, move text not null, p real not null,
  primary key (task, n, head, move)) without rowid;
INSERT INTO "tablua_prediction" VALUES('ticket',1,'progress','edit',0.4);
INSERT INTO "tablua_prediction" VALUES('ticket',1,'progress','test',0.6);
CREATE TABLE tablua_run (
  task text primary key, shipped integer, answered integer, works integer, right integer, changed integer,
  steps integer, cost real, at text, ending text, reason text not null default '');
INSERT INTO "tablua_run" VALUES('ticket',NULL,NULL,0,NULL,NULL,5,0.01,'2027-01-02T18:12:58Z','finished','');
CREATE TABLE tablua_scenario (
  file text not null, n integer not null, name text not null, text text not null, primary key (file, n));
CREATE TABLE tablua_section (
  file text not null, n integer not null, kind text not null, lang text not null default '',
  body text not null default '', executable integer not null default 0, primary key (file, n));
CREATE TABLE tablua_state (
  task text not null, n integer not null, stage text not null default '',
  passed integer, total integer, pass real, stalls integer not null default 0,
  last_verb text not null default '', last_outcome text not null default '', cause text not null default '',
  pages_ok integer, own_checks integer not null default 0,
  ask text not null default '', versions text not null default '{}', at text,
  primary key (task, n)) without rowid;
INSERT INTO "tablua_state" VALUES('ticket',1,'building',NULL,NULL,NULL,0,'','','',NULL,0,'','{}','2027-01-02T18:12:58Z');
INSERT INTO "tablua_state" VALUES('ticket',2,'building',1,2,0.5,0,'test','broken','',NULL,0,'','{}','2027-01-02T18:12:58Z');
INSERT INTO "tablua_state" VALUES('ticket',3,'building',1,2,0.5,1,'edit','complete','',NULL,0,'','{}','2027-01-02T18:12:58Z');
INSERT INTO "tablua_state" VALUES('ticket',4,'building',1,2,0.5,2,'read','complete','',NULL,0,'','{}','2027-01-02T18:12:58Z');
INSERT INTO "tablua_state" VALUES('ticket',5,'building',1,2,0.5,3,'read','no_effect','',NULL,0,'','{}','2027-01-02T18:12:58Z');
INSERT INTO "tablua_state" VALUES('ticket#2',1,'',NULL,NULL,NULL,0,'','','',NULL,0,'','{}','2027-01-02T18:12:58Z');
INSERT INTO "tablua_state" VALUES('ticket#2',2,'',NULL,NULL,NULL,0,'read','complete','',NULL,0,'','{}','2027-01-02T18:12:58Z');
CREATE TABLE tablua_step (
  task text not null, n integer not null, call integer, result integer, failure integer,
  changing integer not null, waiting integer not null, new integer not null,
  was_failing integer not null, rounds integer not null, repeats integer not null,
  error text not null, size integer not null, exit integer, skipped integer, reasons text,
  pages_ok integer, undefined integer, cost real, tokens_in integer, tokens_out integer, call_id text,
  primary key (task, n)) without rowid;
INSERT INTO "tablua_step" VALUES('ticket',1,146086186004356,233794113210707,138556330550976,0,0,1,0,0,0,'',8,1,NULL,'[["", "assert 1 == 2"]]',NULL,NULL,0.01,NULL,NULL,NULL);
INSERT INTO "tablua_step" VALUES('ticket',2,174863729499653,213213882950002,138556330550976,1,0,1,1,0,0,'',0,NULL,NULL,'[["", "assert 1 == 2"]]',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "tablua_step" VALUES('ticket',3,5606715876846,8015121436102,NULL,0,0,1,1,1,0,'',4,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "tablua_step" VALUES('ticket',4,5606715876846,8015121436102,NULL,0,0,0,1,1,1,'',4,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "tablua_step" VALUES('ticket',5,5606715876846,111691550049951,NULL,0,0,0,1,1,2,'',141,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "tablua_step" VALUES('ticket#2',1,5606715876846,8015121436102,NULL,0,0,1,0,0,0,'',4,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "tablua_step" VALUES('ticket#2',2,5606715876846,8015121436102,NULL,0,0,0,0,0,1,'',4,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE tablua_switch (
  task text not null, n integer not null, gateset text not null, primary key (task, n)) without rowid;
CREATE TABLE tablua_task (
  id integer primary key, task text not null unique, name text not null, attempt integer not null,
  problem text not null, uid text not null, gateset text not null default '',
  trial text not null default '', arm text not null default '', at text);
INSERT INTO "tablua_task" VALUES(1,'ticket','ticket',1,'ticket','61f57c379841d7e9','e8b1dc4dc457','','','2027-01-02T18:12:58Z');
INSERT INTO "tablua_task" VALUES(2,'ticket#2','ticket',2,'ticket','a7e889207318979a','e8b1dc4dc457','','','2027-01-02T18:12:58Z');
CREATE TABLE tablua_unit (
  file text not null, section integer not null, n integer not null, kind text not null,
  name text not null default '', source text not null, primary key (file, section, n));
CREATE VIEW tablua_break as
  select file, kind, source, target from tablua_link l where found = 0 and (
    kind in ('line', 'press', 'field', 'see', 'get', 'renders', 'parses')
    or kind = 'post' and target not in (select name from tablua_unit where kind = 'action')
      and target not in (select target from tablua_link where kind = 'defines')
    or kind = 'reads' and (target, route) not in (select target, route from tablua_link where kind = 'sends'))
  union all select file, 'orphan', name, name from tablua_unit where kind = 'action'
    and name not in (select target from tablua_link where kind = 'post')
  union all select file, 'orphan', target, target from tablua_link where kind = 'defines' and found = 0
    and (route != '' or target not in (select target from tablua_link where kind = 'post'));
CREATE INDEX tablua_task_name on tablua_task (name, attempt);
CREATE INDEX tablua_task_uid on tablua_task (uid);
CREATE INDEX tablua_pending_task on tablua_pending (task);
COMMIT;
