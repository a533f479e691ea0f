name: shop
driver: sql
description: Customers, products and orders, in SQLite.

entities:
  customer:
    description: A company that buys from the shop.
    table: customers
    key: id
    fields:
      id: {type: integer, readOnly: true}
      name: {type: string}
      email: {type: string}
    required: [name, email]
    relations:
      orders: {entity: order, many: true, join: {id: customerId}}
  product:
    description: Something that the shop sells.
    table: products
    key: sku
    fields:
      sku: {type: string}
      name: {type: string}
      priceCents: {type: integer, column: price_cents}
    required: [sku, name, priceCents]
    operations: [get, list]
  order:
    description: A quantity of one product, for one customer.
    table: orders
    key: id
    fields:
      id: {type: integer, readOnly: true}
      customerId: {type: integer, column: customer_id}
      sku: {type: string}
      quantity: {type: integer}
    required: [customerId, sku, quantity]
    relations:
      customer: {entity: customer, join: {customerId: id}}
      product: {entity: product, join: {sku: sku}}
