name: courier
driver: http
description: Deliveries, on a very bad day.

actions:
  get-quote:
    description: Always answers 503, with a message that no caller should see.
    method: GET
    path: /quotes
    retry: {max-attempts: 3, backoff: 50ms}
  book-pickup:
    description: Always answers 409.
    method: POST
    path: /pickups
