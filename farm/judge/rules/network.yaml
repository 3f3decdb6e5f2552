# Downloads, in the words of Java, OkHttp, Cronet, Dart, curl and DownloadManager. Every phone's
# log is full of other network errors, so the lines around must be about a download.
sources:
  - https://github.com/soniqo/speech-android/issues/20
  - https://github.com/google-ai-edge/gallery/issues/195
rules:
  - cause: download-failed
    pattern: &errors 'UnknownHostException|Unable to resolve host|Failed host lookup|Could not resolve host|EAI_NODATA|SSL(?:Handshake|PeerUnverified|Protocol)?Exception|CertPathValidatorException|CERTIFICATE_VERIFY_FAILED|SocketTimeoutException|ConnectException|SocketException|StreamResetException|unexpected end of stream|net::ERR_[A-Z_]+|CLEARTEXT communication to|Cleartext HTTP traffic|(?i:\b(?:HTTP(?:/[\d.]+)?(?: error)?(?: code| status)?|(?:response|status|error)\s?code(?: of)?|(?:server|unexpected|bad) (?:returned|response|code|status))\W+[45]\d\d\b)|\b(?:401 Unauthorized|403 Forbidden|404 Not Found|429 Too Many)|FileNotFoundException: https?://|Stop requested with status (?:[45]\d\d|[A-Z_]+ERROR|CANNOT_RESUME|UNHANDLED)'
    near: '(?i)download|下载|hugging|hf-mirror|modelscope|https?://\S*(?:model|\.(?:onnx|tflite|mnn|pte|gguf|bin|zip)\b)'
    unless: &others '(?i)analytics|crashlytics|firebase|googleapis|doubleclick|\bads?\b|umeng|bugly|sentry|telemetry|tracking|check\w*update|update\w*check|localhost|127\.0\.0\.1|Finsky|NetworkMonitor'
    unless_details: *others
    says: 'a download failed'
    example: "java.net.UnknownHostException: Unable to resolve host\n  at com.app.Downloader.run(D.kt:1)"
  - cause: download-failed
    counts: if-last
    symptom: true
    pattern: *errors
    unless: *others
    unless_details: *others
    says: 'a request to a server failed'
    example: 'javax.net.ssl.SSLHandshakeException: Trust anchor for certification path not found.'
  - cause: download-failed
    pattern: '(?i)\bdownload(?:ing)?(?: of)?(?: \S+)? (?:has )?failed|failed to download|error (?:while )?downloading|download error|下载(?:模型)?(?:失败|出错|错误)'
    unless: *others
    says: 'the app says that its download failed'
    example: '模型下载失败'
  - cause: download-failed
    pattern: &full 'ENOSPC|No space left on device|INSUFFICIENT_SPACE|存储空间不足'
    unless: &not_disk 'inotify|INSTALL_|BufferQueue|binder|Binder'
    says: 'a file could not be written'
    example: 'java.io.IOException: write failed: ENOSPC (No space left on device)'
  - cause: storage
    pattern: *full
    unless: *not_disk
    says: 'the phone''s storage is full'
    example: 'java.io.IOException: write failed: ENOSPC (No space left on device)'
  - clears: [download-failed, storage, corrupt-asset]
    pattern: '(?i)\bdownload(?: of \S+)? (?:is |was )?(?:complete|finished|done|succe)|downloaded (?:\S+ )?successfully|successfully downloaded|Finished with status SUCCESS|Worker result SUCCESS|下载(?:完成|成功)'
    example: 'download complete'
