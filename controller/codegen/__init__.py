"""Writes Python modules of typed kinds from OpenAPI schemas: the API server's own, or those in CRDs."""
