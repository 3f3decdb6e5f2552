"""The old name of `WorkerConfig`."""

from farm.app.config import WorkerConfig

Seat = WorkerConfig
