# ncnn.
sources:
  - https://github.com/Tencent/ncnn/wiki/FAQ-ncnn-throw-error
  - https://github.com/tumuyan/RealSR-NCNN-Android/issues/26
rules:
  # ncnn goes on after this, and saves a black or white picture.
  - cause: gpu-failed
    counts: always
    pattern: 'vk(?:QueueSubmit|WaitForFences) failed -[3-9]'
    says: 'the GPU did not run the work'
    example: 'vkQueueSubmit failed -4'
  - cause: gpu-failed
    counts: if-last
    pattern: 'vk(?:Create(?:Instance|Device|ShaderModule)|EnumeratePhysicalDevices) failed|compile spir-v module failed'
    says: 'Vulkan did not start'
    example: 'vkCreateDevice failed -3'
  - cause: corrupt-asset
    pattern: 'parse (?:magic|layer_count|blob_count) failed|param is too old, please regenerate|ModelBin read \w+ failed'
    says: 'the model''s file is not a whole model'
    example: 'ModelBin read weight_data failed 0'
  - cause: missing-asset
    counts: if-last
    pattern: '(?:fopen|AAssetManager_open) \S+\.(?:param|bin) failed'
    says: 'a file of the model did not open'
    example: 'fopen unet.param failed'
  - cause: compile-failed
    pattern: 'layer \S+ not exists or registered'
    says: 'ncnn lacks a layer of the model'
    fix: Register the layer, or export the model without it.
    example: 'layer Shape not exists or registered'
  - means: failed
    pattern: 'network graph not ready|layer load_model \d+ .*failed'
    example: 'network graph not ready'
