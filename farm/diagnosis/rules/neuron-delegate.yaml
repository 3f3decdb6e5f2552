# MediaTek's Neuron delegate for TensorFlow Lite.
sources:
  - https://github.com/MediaTek-NeuroPilot/tflite-neuron-delegate/blob/1b988ea65972/neuron/neuron_implementation.cc
  - https://github.com/MediaTek-NeuroPilot/tflite-neuron-delegate/issues/4
  - https://github.com/MediaTek-NeuroPilot/tflite-neuron-delegate/issues/12
rules:
  - cause: adapter-not-loadable
    pattern: 'Neuron\w* error: unable to open library|Neuron adapter API exists: 0'
    says: 'no Neuron adapter opened'
    example: 'NeuronApi error: unable to open library libneuron_adapter.so/libneuronusdk_adapter.mtk.so'
  - means: failed
    pattern: 'Failed to apply \w+ delegate|Neuron returned error'
    example: 'Failed to apply NeuronDelegate delegate.'

facts:
  library:
    - 'NeuronApi version: (?P<version>[0-9.]+)'
  graph:
    - pattern: 'Replacing (?P<taken>\d+)(?: out of (?P<total>\d+))? node\(s\) with delegate \(\w*(?i:neuron)'
      device: npu
