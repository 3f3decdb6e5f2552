# ggml, in stable-diffusion.cpp and llama.cpp.
sources:
  - https://github.com/janhq/cortex.cpp/issues/1139
  - https://github.com/LostRuins/koboldcpp/issues/1557
  - https://github.com/ggml-org/llama.cpp/issues/8492
rules:
  - cause: corrupt-asset
    pattern: 'data is not within the file bounds|invalid magic char|read tensor data failed|invalid safetensor file|unexpectedly reached end of file|HeaderTooLarge|MetadataIncompleteBuffer'
    says: 'the model''s file is not a whole model'
    fix: Check the file's size and hash after the download, and download it again.
    example: "tensor 'a' data is not within the file bounds, model is corrupted or incomplete"
  - cause: out-of-memory
    pattern: 'failed to allocate (?:\w+ )?buffer of size|Device memory allocation of size \d+ failed|failed to allocate the compute buffer|ggml\w*: (?:failed to allocate|insufficient memory)'
    says: 'ggml could not allocate a buffer'
    example: 'ggml_gallocr_reserve_n: failed to allocate Vulkan0 buffer of size 2426404864'
  - cause: gpu-failed
    pattern: 'Compute pipeline creation failed|ggml_opencl: .*(?:kernel compile error|error -\d+ at)'
    says: 'the GPU could not build or run a kernel'
    example: 'ggml_vulkan: Compute pipeline creation failed for mul_mat'
