-- Times are microseconds since 1970. Every JSON column of a run and its events has the run's version.
create table runs (
  id text primary key,
  version bigint not null,
  flow text not null,
  env text not null,
  starter text not null,
  created_at bigint not null,
  program text not null,
  arguments text not null,
  status text not null default 'RUNNING',
  leg bigint not null default 1,
  wake_at bigint,
  cancelled bigint not null default 0,
  outcome text,
  finished_at bigint,
  undo_failed bigint not null default 0,
  prunable bigint not null default 0
);
create index runs_newest on runs (created_at, id);
create index runs_of_starter on runs (starter, created_at, id);
create index runs_of_status on runs (status, created_at, id);
create index runs_of_flow on runs (flow, created_at, id);
create index runs_due on runs (wake_at) where wake_at is not null;
create index runs_prunable on runs (finished_at) where prunable = 1;

create table run_programs (
  digest text primary key,
  program text not null
);

-- A row is one commit: a JSON list of events, numbered from seq on.
create table run_events (
  run text not null,
  seq bigint not null,
  leg bigint not null,
  events text not null,
  primary key (run, seq)
);

create table run_tasks (
  id text primary key,
  run text not null,
  step text not null,
  title text not null,
  created_at bigint not null,
  expires_at bigint,
  status text not null default 'PENDING',
  decision text
);
create index run_tasks_of_run on run_tasks (run);
create index run_tasks_pending on run_tasks (created_at) where status = 'PENDING';

create table run_shares (
  id text primary key,
  token_digest text not null unique,
  run text not null,
  expires_at bigint not null
);
create index run_shares_of_run on run_shares (run);

create table run_servers (
  id text primary key,
  beat bigint not null
);
