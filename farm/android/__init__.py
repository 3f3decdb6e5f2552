"""One phone: shell, files, packages, health, logcat and screen."""
