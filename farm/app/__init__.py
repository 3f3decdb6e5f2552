"""The app under test: its APK, install states, assets and drivers."""
