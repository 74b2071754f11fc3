"""The `kref` command."""
