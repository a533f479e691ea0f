pragma journal_mode = wal;

create table customers (
    id integer primary key,
    name text not null,
    email text not null unique
);
create table products (
    sku text primary key not null,
    name text not null,
    price_cents integer not null check (price_cents > 0)
);
create table orders (
    id integer primary key autoincrement,
    customer_id integer not null references customers,
    sku text not null references products,
    quantity integer not null check (quantity > 0)
);

insert into customers values
    (1, 'Cloud Cuckoo Airlines', 'buying@cuckoo.example'),
    (2, 'Moon Cheese Mining', 'orders@mooncheese.example'),
    (3, 'Atlantis Dry Cleaning', 'hello@atlantis.example');
insert into products values
    ('ANVIL-1', 'Inflatable anvil', 4900),
    ('SKATES-2', 'Uphill roller skates', 18900),
    ('MAGNET-3', 'Magnet for wood', 1250),
    ('HOLE-4', 'Folding tunnel', 99900);
insert into orders values
    (1, 1, 'ANVIL-1', 12),
    (2, 1, 'SKATES-2', 2),
    (3, 2, 'HOLE-4', 1),
    (4, 3, 'MAGNET-3', 30);
