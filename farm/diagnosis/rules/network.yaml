# Downloads, in the words of Java, OkHttp, Cronet, Dart, curl and DownloadManager. Every phone's
# log is full of other network errors, so the lines around must be about a download.
sources:
  - https://github.com/soniqo/speech-android/issues/20
  - https://github.com/google-ai-edge/gallery/issues/195
rules:
  - cause: download-failed
    common: true
    pattern: &errors
      - 'UnknownHostException|Unable to resolve host|Failed host lookup|Could not resolve host|EAI_NODATA'
      - 'SSL(?:Handshake|PeerUnverified|Protocol)?Exception|HandshakeException|CertPathValidatorException|CERTIFICATE_VERIFY_FAILED'
      - 'Socket(?:Timeout)?Exception|ConnectException|NoRouteToHostException|StreamResetException|DioException|Cronet\w*Exception'
      - 'Software caused connection abort|Connection (?:reset by peer|closed (?:while|before))|unexpected end of stream|stream was reset'
      - 'net::ERR_[A-Z_]+|^curl: \(\d+\)|CLEARTEXT communication to|Cleartext HTTP traffic|Too many (?:redirects|follow-up)'
      - 'Max retries exceeded|(?:Read|Connect)Timeout|(?:Read|connect|Connection) timed out|[Ff]ailed to connect to \S+\.[a-z]+[/ :]'
      - '(?i:\b(?:HTTP(?:/[\d.]+)?(?: error)?(?: code| status)?|(?:response|status|error)\s?code(?: of)?|failed with (?:code|status)|(?:server|unexpected|bad) (?:returned|response|code|status))\W+[45]\d\d\b)'
      - '\b(?:401 Unauthorized|403 Forbidden|404 Not Found|429 Too Many|[45]\d\d (?:Client|Server) Error)|<-- (?:[45]\d\d |HTTP FAILED)'
      - 'Response\{protocol=\S+, code=[45]\d\d|Aborting request for download|FileNotFoundException: https?://|Access to model \S+ is restricted'
      - '(?:Stop requested|Finished) with status (?:[45]\d\d|[A-Z_]+ERROR|CANNOT_RESUME|UNHANDLED|TOO_MANY)|\bERROR_(?:HTTP_DATA_ERROR|CANNOT_RESUME|UNHANDLED_HTTP_CODE|TOO_MANY_REDIRECTS)'
    near: '(?i)download|下载|hugging|hf-mirror|modelscope|https?://\S*(?:model|\.(?:onnx|tflite|mnn|pte|gguf|bin|zip)\b)'
    unless: &others '(?i)analytics|crashlytics|firebase|(?:play|android|www|-pa|fcm|fonts)\.googleapis|doubleclick|\bads?\b|umeng|bugly|sentry|telemetry|tracking|check\w*update|update\w*check|localhost|127\.0\.0\.1|Finsky|NetworkMonitor|SuperPacks|\bMDD\b|Glide|favicon|thumbnail'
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
    plain_words: true
    pattern: '(?i)\bdownload(?:ing|s)?(?: of)?(?: model)?(?: \S+)? (?:has )?failed|failed to download|error (?:while )?downloading|download error|\wDownloadException|(?:unable to|could not|cannot) download|无法下载|下载(?:模型)?(?:失败|出错|错误|超时)'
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
    pattern: '(?i)\bdownload(?: of \S+)? (?:is |was )?(?:complete|finished|done|succe)|downloaded (?:\S+ )?successfully|\bdownloaded \S+\.[a-z]\w+\b|successfully downloaded|Finished with status SUCCESS|Worker result SUCCESS|\b(?:checksum|sha-?256|md5) (?:ok|verified|matches)|下载(?:完成|成功)|校验(?:通过|成功)'
    plain_words: true
    unless: '(?i)\b(?:before|until|but|however)\b|但|却'
    example: 'download complete'
