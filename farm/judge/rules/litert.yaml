facts:
  library:
    - 'Loading MediaTek NeuronAdapter \.so from: (?P<name>\S+)'
    - 'Neuron (?:api|API) version: (?P<version>[0-9.]+)'
  graph:
    - pattern: 'Replacing (?P<taken>\d+)(?: out of (?P<total>\d+))? node\(s\) with delegate \(\w*Dispatch'
      device: npu
    - pattern: 'Replacing (?P<taken>\d+)(?: out of (?P<total>\d+))? node\(s\) with delegate \(\w*XNNP'
      device: cpu
    - pattern: 'Replacing (?P<taken>\d+)(?: out of (?P<total>\d+))? node\(s\) with delegate \(\w*(?:Gpu|GPU|_CL|_GL|ML_DRIFT)'
      device: gpu
    # NNAPI does not say which device it chose, and on a 9500 it has only the CPU.
    - pattern: 'Replacing (?P<taken>\d+)(?: out of (?P<total>\d+))? node\(s\) with delegate \(\w*Nnapi'
      device: nnapi
