app:
  driver: own:Driver
  apk: app.apk
model:
  tiers:
    small:
      size: 128x128
  steps:
  - 6
  - 12
  prompts:
  - text: a cat
    seed: 7
  lock: assets.lock.json
  optional:
  - '*.md'
chips:
  '9400': {}
  '8400': {}
pin_goldens: true
state: state
