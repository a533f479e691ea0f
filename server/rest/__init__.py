"""REST under `/v1`, described at `/openapi.json`."""
