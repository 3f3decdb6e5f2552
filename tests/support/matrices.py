"""A small matrix, and a way to load edits of it."""

from farm.matrix.load import load_matrix

CLEAN = """\
app:
  apk: [app.apk]
  driver: instrument
  instrument:
    test_apk: test.apk
model:
  tiers:
    small:
      size: 768x1024
      precision: w8a16
  steps: [6, 7, 8]
  prompts:
    - text: 一只红色的猫，在窗边
      seed: 42
chips:
  "9500":
    status: required
  9400plus:
    status: required
deadlines:
  generate: 1200
"""
CHIPS = CLEAN[CLEAN.index("chips:") : CLEAN.index("deadlines:")]
TIERS = CLEAN[CLEAN.index("  tiers:") : CLEAN.index("  steps:")]
PROMPTS = CLEAN[CLEAN.index("  prompts:") : CLEAN.index("chips:")]


def edited(old, new):
    """CLEAN with `old` replaced, or with `new` added at the end if `old` is empty."""
    assert old in CLEAN
    return CLEAN.replace(old, new, 1) if old else CLEAN + new


def load(folder, text=CLEAN):
    path = folder / "m.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_matrix(path)
