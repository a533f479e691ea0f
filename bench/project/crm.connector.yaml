name: crm
driver: http

types:
  User:
    type: object
    properties:
      id: {type: integer}
      name: {type: string}
      email: {type: string}
      city: {type: string}
      active: {type: boolean}
      score: {type: number}

actions:
  get-user:
    method: GET
    path: /users/{id}
    allow: "'read:users' in claims.permissions"
    params:
      type: object
      required: [id]
      properties:
        id: {type: integer}
    output: {$ref: '#/types/User'}
  list-users:
    method: GET
    path: /lists/{count}
    params: &list
      type: object
      required: [count, page]
      properties:
        count: {type: integer}
        page: {type: integer}
    output: {type: array, items: {$ref: '#/types/User'}}
  export-users:
    method: GET
    path: /lists/{count}
    params: *list

errors:
  - class: auth
    when: status == 200 && body.ok == false && body.error == 'missing_scope'
    message: ${body.error}
  - class: quota
    when: status == 429 && body.error.type == 'insufficient_quota'
