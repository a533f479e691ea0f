name: warehouse
driver: http
description: Stock and reservations. It reports errors as FastAPI and RFC 9457 do.

types:
  Stock:
    type: object
    properties:
      sku: {type: string}
      region: {type: string}
      available: {type: integer, format: int32}
      pallet: {type: integer}

actions:
  get-stock:
    description: How many of a product there are.
    method: GET
    path: /stock/{sku}
    params:
      required: [sku]
      properties:
        sku: {type: string, examples: [ANVIL-1]}
    output: {$ref: '#/types/Stock'}
  stocktake:
    description: Counts everything, which takes longer than its timeout.
    method: GET
    path: /stocktake
    timeout: 500ms
  reserve:
    description: Sets stock aside.
    method: POST
    path: /reservations
    params:
      required: [body]
      properties:
        body:
          type: object
          required: [sku, quantity]
          properties:
            sku: {type: string, examples: [ANVIL-1]}
            quantity: {type: integer, minimum: 1}
    output: {type: object, properties: {id: {type: string}}}
  release:
    description: Ends a reservation.
    method: DELETE
    path: /reservations/{id}
    params:
      required: [id]
      properties:
        id: {type: string}
  engrave:
    description: Books the engraver, who is never free.
    method: POST
    path: /engravings

entities:
  stock:
    description: The stock of one product.
    key: sku
    get: get-stock
