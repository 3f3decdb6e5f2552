facts:
  graph:
    - pattern: 'Can''t Find type=\d+ backend, use 0 instead'
      device: cpu
  phase:
    - '^(?P<name>\w+), \d+, cost time: (?P<ms>[0-9.]+) ms'
  progress:
    - '^Progress: (?P<percent>\d+)%'
