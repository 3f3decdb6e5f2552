# Qualcomm's QNN, which apps for several vendors' NPUs use too.
sources:
  - https://github.com/pytorch/executorch/pull/4030
rules:
  - cause: out-of-memory
    pattern: 'fastrpc memory map .*failed|Failed to map (?:\w+ )?buffer to device|rpcmem_alloc\w* failed'
    says: 'the NPU''s driver had no memory'
    example: 'fastrpc memory map for fd: 80 with length: 482344960 failed with error: 0x1'
