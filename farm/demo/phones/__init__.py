"""Virtual phones that a real adb server connects to."""
