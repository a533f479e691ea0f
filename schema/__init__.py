"""The GraphQL schema, and the execution of operations on it."""
