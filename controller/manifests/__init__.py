"""Reading and writing YAML, and generating CRDs and RBAC."""
