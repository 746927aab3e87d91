"""The registered models, and the selection of the default one."""
