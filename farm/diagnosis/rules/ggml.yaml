# ggml, in stable-diffusion.cpp and llama.cpp.
sources:
  - https://github.com/janhq/cortex.cpp/issues/1139
  - https://github.com/LostRuins/koboldcpp/issues/1557
  - https://github.com/ggml-org/llama.cpp/issues/8492
  - https://github.com/ggml-org/llama.cpp/issues/11327
rules:
  - cause: corrupt-asset
    pattern: 'data is not within the file bounds|invalid magic char|unknown model architecture|unknown format \S+\.\w+|get sd version from file failed|read tensor data failed|invalid safetensor file|unexpectedly reached end of file|gguf_init_from_\w+: failed to read|invalid model data \(bad magic|has wrong size in model file|Error while deserializing header|HeaderTooLarge|MetadataIncompleteBuffer'
    says: 'the model''s file is damaged, or of a format that ggml does not know'
    example: "tensor 'a' data is not within the file bounds, model is corrupted or incomplete"
  - cause: out-of-memory
    pattern: 'failed to allocate (?:\w+ )?buffer of size|Device memory allocation of size \d+ failed|failed to allocate the compute buffer|ggml\w*: (?:failed to allocate|insufficient memory)'
    unless: 'pinned'
    says: 'ggml could not allocate a buffer'
    example: 'ggml_gallocr_reserve_n: failed to allocate Vulkan0 buffer of size 2426404864'
  - cause: gpu-failed
    pattern: 'Compute pipeline creation failed|ggml_opencl: .*(?:kernel compile error|error -\d+ at)'
    says: 'the GPU could not build or run a kernel'
    example: 'ggml_vulkan: Compute pipeline creation failed for mul_mat'
  - cause: native-crash
    counts: always
    pattern: ':\d+: GGML_ASSERT\(|GGML_ASSERT: \S+:\d+'
    says: 'ggml stopped the program at a failed check'
    example: 'ggml.c:30: GGML_ASSERT(a == b) failed'
  - cause: backend-fallback
    counts: always
    pattern: 'no usable GPU found|ggml_vulkan: No devices found|ggml_opencl: (?:plat\w+ IDs not available|Unsupported GPU|drop unsupported device)'
    says: 'ggml found no GPU that it can use, which leaves the CPU'
    example: 'warning: no usable GPU found, --gpu-layers option will be ignored'
  - means: failed
    pattern: 'new_sd_ctx_t failed|generate failed|error loading model'
    example: 'new_sd_ctx_t failed'
