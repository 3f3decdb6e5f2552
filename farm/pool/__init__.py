"""Many phones: discovery, leases, the health gate and the scheduler."""
