openapi: 3.1.0
info: {title: Payments, version: '1'}
servers:
  - url: https://{region}.example.com/v1
    variables: {region: {default: eu}}
security: [service: [pay]]
paths:
  /charges:
    get:
      operationId: GetCharges
      tags: [charges]
      parameters:
        - name: created
          in: query
          style: deepObject
          explode: true
          schema: {type: object, properties: {gte: {type: integer}}}
        - name: filter
          in: query
          content: {application/json: {schema: {type: object}}}
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {type: object, properties: {}, additionalProperties: false}
      responses:
        '200': {$ref: '#/components/responses/Charge'}
    post:
      operationId: PostCharges
      tags: [charges]
      parameters:
        - {name: Idempotency-Key, in: header, required: true, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded:
            encoding:
              expand: {style: deepObject, explode: true}
            schema:
              type: object
              required: [amount]
              properties:
                amount: {type: integer}
                expand: {type: array, items: {type: string}}
                metadata: {type: object, additionalProperties: {type: string}}
                lines:
                  type: array
                  items: {type: object, properties: {price: {type: string}}}
      responses:
        '200': {$ref: '#/components/responses/Charge'}
  /notes/{id}/{undeclared}:
    patch:
      operationId: editNote
      tags: [notes]
      parameters:
        - {name: id, in: path, schema: {type: string}}
        - {name: id, in: query, schema: {type: string}}
        - {name: body, in: query, schema: {type: string}}
        - {name: X-Trace, in: header, schema: {type: string}}
        - {name: theme, in: cookie, schema: {type: string, enum: [on, off], default: on}}
        - {name: Content-Type, in: header, required: true, schema: {type: string}}
      requestBody:
        content:
          application/merge-patch+json:
            schema: {type: object}
      responses:
        '200':
          content: {text/plain: {schema: {type: string}}}
  /receipts:
    put:
      operationId: putReceipt
      requestBody:
        content: {application/pdf: {}}
    post:
      operationId: postReceipt
      requestBody:
        content:
          application/xml: {schema: {$ref: '#/components/schemas/Charge'}}
    patch:
      operationId: scanReceipt
      requestBody:
        content:
          multipart/form-data:
            schema: {properties: {scan: {type: string, format: binary}}}
            encoding: {scan: {contentType: image/png}}
webhooks:
  charged: {post: {}}
components:
  securitySchemes:
    service:
      type: oauth2
      flows: {clientCredentials: {tokenUrl: 'https://auth.example.com/token', scopes: {pay: Pay}}}
  responses:
    Charge:
      content:
        application/json: {schema: {$ref: '#/components/schemas/Charge'}}
  schemas:
    Charge:
      allOf:
        - properties:
            id: {type: string}
        - properties:
            refund: {oneOf: [{$ref: '#/components/schemas/Charge'}, {type: 'null'}]}
