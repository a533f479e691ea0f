"""A project with an HTTP and a SQL connector, for tests of what stands above the drivers."""

import sqlite3
from contextlib import closing

from .server import write_project

CRM_TOKEN = "crm-token-of-the-tests"

CRM = """
name: crm
driver: http
description: The customer API.
types:
  User:
    type: object
    properties:
      id: {type: integer}
      name: {type: string}
      email: {type: string}
actions:
  get-user:
    method: GET
    path: /users/{id}
    params: {type: object, required: [id], properties: {id: {type: integer}}}
    output: {$ref: '#/types/User'}
  create-user:
    method: POST
    path: /users
    params: {type: object, required: [body], properties: {body: {$ref: '#/types/User'}}}
    output: {$ref: '#/types/User'}
  charge:
    method: POST
    path: /charges
    idempotency-header: Idempotency-Key
    params: {type: object, properties: {body: {}}}
entities:
  user: {key: id, get: get-user, create: create-user}
errors:
  - class: quota
    when: status == 429 && body.error.type == 'insufficient_quota'
"""

SHOP = """
name: shop
driver: sql
entities:
  customer:
    table: customers
    key: id
    fields:
      id: {type: integer, readOnly: true}
      name: {type: string}
      email: {type: string}
    required: [name, email]
    relations:
      orders: {entity: order, many: true, join: {id: customerId}}
  order:
    table: orders
    key: id
    fields:
      id: {type: integer, readOnly: true}
      customerId: {type: integer, column: customer_id}
      total: {type: string, format: decimal}
    required: [customerId, total]
    relations:
      customer: {entity: customer, join: {customerId: id}}
"""

SHOP_SQL = """
create table customers (id integer primary key, name text not null, email text not null unique);
create table orders (id integer primary key, customer_id integer not null references customers, total text);
insert into customers values (1, 'Acme', 'acme@example.com'), (2, 'Globex', 'globex@example.com');
insert into orders values (1, 1, '10.50'), (2, 1, '3'), (3, 2, '7.25');
"""


def sample_project(folder, upstream, files=None, **settings):
    """`settings` go into clearfault.yaml, and `files` replace or join the connector files."""
    crm = {"connector": "crm", "base-url": upstream.url}
    project = {
        "default-environment": "dev",
        "connections": {
            "crm-eu": crm | {"headers": {"Authorization": f"Bearer {CRM_TOKEN}"}},
            "crm-us": crm | {"forward-headers": ["Authorization"]},
            "shop-db": {"connector": "shop", "url": "sqlite:///shop.db"},
        },
        "environments": {
            "dev": {"crm": "crm-eu", "db": "shop-db"},
            "prod": {"crm": "crm-eu", "crm-us": "crm-us", "db": "shop-db"},
            "reports": {"db": "shop-db"},
        },
    }
    connectors = {"connectors/crm.connector.yaml": CRM, "connectors/shop.connector.yaml": SHOP}
    write_project(folder, {"clearfault.yaml": project | settings} | connectors | (files or {}))
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        database.executescript(SHOP_SQL)
    return folder
