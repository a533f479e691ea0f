name: express-order
description: Places an order and books a van. There is none, so the order is rolled back.
environments: [dev]

steps:
  - id: sale
    flow: place-order
    with: {sku: SKATES-2}

  - id: pickup
    on: courier
    invoke: book-pickup
