create table tokens (
  id text primary key,
  digest text not null unique,
  name text,
  scopes text not null,
  created_at double precision not null,
  expires_at double precision
);
create table idempotency_keys (
  id text primary key,
  request text not null,
  held_until double precision not null,
  expires_at double precision not null,
  result text
);
create index idempotency_keys_by_expiry on idempotency_keys (expires_at);
