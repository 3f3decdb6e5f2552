"""From log rules and a phone's state to causes, and the proof that the NPU ran."""
