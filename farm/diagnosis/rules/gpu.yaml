# OpenCL, Vulkan and OpenGL, and the drivers of Mali and Adreno.
sources:
  - https://github.com/Onion99/KMP-MineStableDiffusion/issues/17
  - https://github.com/google/filament/issues/8028
  - https://github.com/mlc-ai/mlc-llm/issues/112
  - https://github.com/mlc-ai/mlc-llm/issues/2088
  - https://github.com/mlc-ai/mlc-llm/issues/1562
  - https://github.com/ggml-org/llama.cpp/issues/5319
  - https://github.com/leegao/bionic-vulkan-wrapper/issues/71
  - https://github.com/XiaoMi/mace/issues/401
  - https://github.com/Tencent/TNN/issues/635
rules:
  - cause: undeclared-library
    counts: if-last
    pattern:
      - '(?:Cannot|Failed to|Unable to|Could not) (?:open|load|dlopen) libOpenCL(?:\.so)?(?:$|[^\w.-])'
      - '(?i:(?:can\s?not|failed to|unable to|could not) (?:open|load|find) (?:the )?OpenCL (?:lib|runtime|driver))'
      - '(?i:OpenCL library (?:was |is )?not (?:found|available|loaded)|load opencl library fa[il]+ed)'
      - 'libOpenCL\.so"(?s:.*?) is not accessible for the namespace'
    unless: 'Trying ICD loader'
    says: 'the app could not open OpenCL, which is hidden unless the manifest declares libOpenCL.so'
    example: 'Check failed: (m_libHandler != nullptr) is false: Error! Cannot open libOpenCL!'
  - cause: out-of-memory
    pattern: 'ErrorOutOf(?:Device|Host)Memory|VK_ERROR_OUT_OF_(?:DEVICE|HOST)_MEMORY|CL_(?:OUT_OF_HOST_MEMORY|MEM_OBJECT_ALLOCATION_FAILURE)|GL_OUT_OF_MEMORY|(?:GLES ctx.*error code|glError)\W+0x0?505\b|Memory object allocation failure|Out of host memory|kgsl_sharedmem_alloc.* failed|IOCTL_KGSL_GPUOBJ_ALLOC\) failed|Out of memory error when acquiring GPU memory|vkAllocateMemory failed|vk\w+ failed -[12]\b|clCreate(?:Buffer|Image\w*)\W+(?:failed|error)\W+-(?:4|6)\b|(?i:(?:\bmali|kbase)\w*.*(?:out of memory|\bOOM\b(?: notifier)?.*fail|failed to allocate|alloc\w* fail))'
    unless: 'pinned|gralloc'
    says: 'the GPU''s driver had no memory'
    example: 'vk::Device::allocateMemory: ErrorOutOfDeviceMemory'
  - cause: gpu-failed
    pattern: 'ErrorDeviceLost|DeviceLostError|VK_ERROR_DEVICE_LOST|(?i:(?:gpu|vulkan|webgpu)\b.*device (?:was |is )?lost)|vk(?:QueueSubmit|WaitForFences|CreateComputePipelines)\w* failed|vk::(?:Device|Queue)::\w+: Error(?:Unknown|InitializationFailed)|CL_(?:BUILD_PROGRAM_FAILURE|OUT_OF_RESOURCES|INVALID_(?:WORK_GROUP_SIZE|KERNEL\w*|PROGRAM\w*|COMMAND_QUEUE|BUFFER_SIZE|IMAGE_SIZE)|EXEC_STATUS_ERROR\w*|COMPILE_PROGRAM_FAILURE|INVALID_WORK_ITEM_SIZE)|OpenCL (?:build error|Error, code=-(?:[1235789]|[1-7]\d)\b)|clBuildProgram\S* (?:failed|error)|clCreate(?:Context|CommandQueue|Kernel|Program)\w*\W+(?:failed|error)|clEnqueueNDRangeKernel\S* (?:failed|error)'
    unless: 'failed -[12]\b'
    says: 'the GPU''s driver failed'
    example: 'vk::Queue::submit: ErrorDeviceLost'
  - cause: gpu-failed
    about: phone
    counts: if-last
    pattern: '\bGPU (?:[Ff]ault|PAGE FAULT|hang)\b|Unhandled Page fault in AS\d|GROUP_(?:QUEUE_)?ERROR_(?:FATAL|TIMEOUT)'
    says: 'the GPU faulted'
    example: 'mali 13000000.mali: Unhandled Page fault in AS3 at VA 0x5f00'
  - cause: gpu-failed
    counts: if-last
    pattern: 'No OpenCL device|Failed to create (?:an? )?(?:OpenCL|Vulkan|WebGPU|EGL) (?:context|device|instance)|Unable to initialize EGL'
    says: 'the GPU did not start'
    example: 'Check failed: (context != nullptr) is false: No OpenCL device'
