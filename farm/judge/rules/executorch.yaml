facts:
  graph:
    # A .pte file holds a network that was compiled ahead of time.
    - pattern: 'version \d+, input \d+, output \d+, length \d+, payload size'
      action: restored
      device: npu
  phase:
    - pattern: 'Model executed successfully \d+ time\(s\) in (?P<ms>[0-9.]+) ms'
      name: execute
