# For actionlint, which must be told your runners' labels. Copy it to .github/.
self-hosted-runner:
  labels: [phones, farm-history, chip-*]
