name: engraved-order
description: Places an order and books the engraver, who is not free. Then the refund fails too.
environments: [dev]

steps:
  - id: sale
    flow: place-order
    with: {sku: ANVIL-1, card: frozen} # the first two tries of its refund are refused

  - id: engraving
    on: warehouse
    invoke: engrave
