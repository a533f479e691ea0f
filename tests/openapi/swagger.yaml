swagger: '2.0'
info: {title: Library, version: '1'}
host: library.example.com
basePath: /v2
schemes: [http, https]
securityDefinitions:
  key: {type: apiKey, in: header, name: X-Key}
security: [key: []]
parameters:
  Id: {name: id, in: path, required: true, type: integer, format: int64}
paths:
  /books:
    get:
      operationId: findBooks
      parameters:
        - {name: csv, in: query, type: array, items: {type: integer}}
        - {name: multi, in: query, type: array, items: {type: integer}, collectionFormat: multi}
        - {name: pipes, in: query, type: array, items: {type: integer}, collectionFormat: pipes}
        - {name: tsv, in: query, type: array, items: {type: integer}, collectionFormat: tsv}
        - {name: limit, in: query, type: integer, minimum: 0, exclusiveMinimum: true}
      responses:
        200:
          description: The books
          schema: {type: array, items: {$ref: '#/definitions/Book'}}
    post:
      operationId: addBook
      parameters:
        - {name: book, in: body, required: true, schema: {$ref: '#/definitions/Book'}}
      responses:
        201: {description: The book, schema: {$ref: '#/definitions/Book'}}
  /books/{id}/reviews:
    parameters: [$ref: '#/parameters/Id']
    post:
      operationId: addReview
      consumes: [application/x-www-form-urlencoded]
      parameters:
        - {name: text, in: formData, type: string, required: true}
        - {name: moods, in: formData, type: array, items: {type: string}, collectionFormat: multi}
      responses:
        204: {description: Added}
  /books/{id}/cover:
    parameters: [$ref: '#/parameters/Id']
    get:
      operationId: getCover
      produces: [image/png]
      responses:
        200: {description: The image, schema: {type: file}}
definitions:
  Book:
    type: object
    required: [id, title]
    properties:
      id: {type: integer, format: int32, readOnly: true}
      title: {type: string, pattern: '^\S'}
      sequel: {$ref: '#/definitions/Book', x-nullable: true}
