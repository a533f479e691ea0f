-- Names are bytes, so that they sort alike on every database, whatever its collation.
create table memory_revisions (
  namespace text not null,
  name bytea not null,
  revision bigint not null,
  change text not null,
  head text not null, -- the document without its body, as JSON
  body bytea not null,
  primary key (namespace, name, revision)
);

-- The documents that are not deleted: the latest revision of each, and its text as search compares it.
create table memory_documents (
  namespace text not null,
  name bytea not null,
  revision bigint not null,
  label text not null,
  words text not null,
  primary key (namespace, name)
);
