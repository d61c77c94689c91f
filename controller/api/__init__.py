"""Credentials, the transport, discovery and the client."""
