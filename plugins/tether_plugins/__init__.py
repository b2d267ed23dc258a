"""The built-in plugins. `default.yml` mounts them with the API that any plugin gets."""
