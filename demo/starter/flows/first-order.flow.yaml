# A flow is a write in several steps that finishes or is undone, even across a crash.
#   mutation { runFirstOrder(input: {name: "Atlantis Dry Cleaning", item: "Towel"}) }
# With `quantity: 0` the database refuses the order, and the new customer is deleted again.
name: first-order
description: Adds a customer with a first order.

input: # JSON Schema
  required: [name, item]
  properties:
    name: {type: string}
    item: {type: string}
    quantity: {type: integer, default: 1}

# ${...} is a CEL expression over `input` and the earlier `steps`.
steps:
  - id: customer
    on: db # an alias from clearfault.yaml
    create: customer
    with: {data: {name: '${input.name}'}}
    compensate: # sent if a later step fails
      delete: customer
      with: {id: '${steps.customer.id}'}

  - id: review
    if: input.quantity > 100
    approve: {title: 'Sell ${input.quantity} of ${input.item}?', expires: 24h} # decide it in the inspector

  - id: order
    on: db
    create: order
    with:
      data: {customerId: '${steps.customer.id}', item: '${input.item}', quantity: '${input.quantity}'}
    timeout: 5s # a call may also have a `retry`

output: {customerId: '${steps.customer.id}', orderId: '${steps.order.id}'}
