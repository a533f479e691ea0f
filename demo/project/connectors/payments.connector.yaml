name: payments
driver: http
description: Charges and refunds. It reports errors as Stripe does.

actions:
  charge:
    description: Charges a card. The card's name says how it behaves.
    method: POST
    path: /charges
    idempotency-header: Idempotency-Key
    params:
      required: [body]
      properties:
        body:
          type: object
          required: [order, cents, card]
          properties:
            order: {type: integer}
            cents: {type: integer}
            card: {type: string, enum: [good, busy, declined, frozen]}
    output: {type: object, properties: {id: {type: string}}}
  refund:
    description: Gives a charge back.
    method: DELETE
    path: /charges/{id}
    params:
      required: [id]
      properties:
        id: {type: string}
