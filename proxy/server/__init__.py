"""The proxy's port."""
