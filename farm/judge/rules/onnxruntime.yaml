facts:
  graph:
    - pattern: 'number of nodes in the graph: (?P<total>\d+) +number of nodes supported by NNAPI: (?P<taken>\d+)'
      device: nnapi
    - pattern: 'All nodes placed on \[(?:CPU|Xnnpack)ExecutionProvider\](?:\. Number of nodes: (?P<taken>\d+))?'
      device: cpu
    - pattern: 'All nodes placed on \[(?:Neuron|NeuroPilot|QNN)ExecutionProvider\]'
      device: npu
    - pattern: 'All nodes placed on \[WebGpuExecutionProvider\]'
      device: gpu
