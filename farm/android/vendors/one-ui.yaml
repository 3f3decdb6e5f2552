# Samsung. Ceiling: log lines of its Heimdall guard on two phones, which read "Threshold 6 GB".
name: One UI
makers: [samsung]
version: [ro.build.version.oneui]
ceiling:
  kilobytes: 6291456
  where: ro.build.version.oneui
