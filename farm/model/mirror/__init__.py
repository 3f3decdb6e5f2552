"""The mirror: the model is fetched once, and served to each phone over `adb reverse`."""
