facts:
  library:
    - 'NeuronApi version: (?P<version>[0-9.]+)'
  graph:
    - pattern: 'Replacing (?P<taken>\d+)(?: out of (?P<total>\d+))? node\(s\) with delegate \(\w*(?i:neuron)'
      device: npu
