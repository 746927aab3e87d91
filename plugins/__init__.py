"""The hook specifications, the registry and the registration of the built-ins."""
