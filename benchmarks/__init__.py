"""Sidelight beside LiteLLM, a bare relay and a direct connection. The method is in docs/performance.md."""
