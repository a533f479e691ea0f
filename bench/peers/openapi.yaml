openapi: 3.0.3
info: {title: CRM, version: "1"}
paths:
  /users/{id}:
    get:
      operationId: user
      parameters:
        - {name: id, in: path, required: true, schema: {type: integer}}
      responses:
        "200":
          description: The user.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/User"}
  /lists/{count}:
    get:
      operationId: users
      parameters:
        - {name: count, in: path, required: true, schema: {type: integer}}
        - {name: page, in: query, required: true, schema: {type: integer}}
      responses:
        "200":
          description: That many users.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/User"}}
components:
  schemas:
    User:
      type: object
      properties:
        id: {type: integer}
        name: {type: string}
        email: {type: string}
        city: {type: string}
        active: {type: boolean}
        score: {type: number}
