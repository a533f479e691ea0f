# The project: where the back ends are. What they offer is in connectors/, and flows are in flows/.
# `clearfault check` finds mistakes in all of them.

# A connection is a connector plus an address and credentials. Callers never supply an address.
connections:
  store-db:
    connector: store
    url: sqlite:///store.db # from this folder; or postgresql://user@host/database

  # A REST API, once `clearfault import openapi FILE --name crm` has written its connector:
  # crm:
  #   connector: crm
  #   base-url: https://crm.example.com/v1
  #   headers:
  #     Authorization: Bearer ${env.CRM_TOKEN} # secrets come from the environment
  #   timeout: 5s

# An environment gives connections their aliases. A caller picks one with `on: "dev"`.
default-environment: dev
environments:
  dev:
    db: store-db
    # crm: crm

# The pages that may call this server from a browser:
# cors: {origins: [http://localhost:5173]}

# Runs and tokens are kept in .clearfault/, or else in PostgreSQL:
# state: postgresql://user@host/database
