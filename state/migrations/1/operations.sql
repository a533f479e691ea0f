create table workers (
  server text not null,
  id text not null,
  seen_at double precision not null,
  asked_at double precision not null,
  read_at double precision not null,
  refused bigint not null,
  snapshot text not null,
  primary key (server, id)
);

create table failure_batches (
  code text not null,
  newest text not null,
  size bigint not null,
  lines text not null
);

create index failure_batches_by_code on failure_batches (code, newest, size);

create index failure_batches_by_time on failure_batches (newest);

create table failure_counts (
  minute text not null,
  code text not null,
  count bigint not null,
  primary key (minute, code)
);
