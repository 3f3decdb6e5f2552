"""What tells damage from drift (docs/image-check.md)."""
