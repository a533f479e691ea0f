pragma journal_mode = wal;

create table customers (
    id integer primary key,
    name text not null
);
create table orders (
    id integer primary key,
    customer_id integer not null references customers,
    item text not null,
    quantity integer not null check (quantity > 0)
);

insert into customers values (1, 'Moon Cheese Mining');
insert into orders values (1, 1, 'Inflatable anvil', 2);
