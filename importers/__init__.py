"""Writing a connector file from a database or an OpenAPI document."""
