"""Borrows phones from DeviceFarmer's STF."""
