# What tells one process from another, and what people write. Each is a list of alternatives.

# The names of Android's and the vendors' own processes.
system_name:
  - '^/(?:system|vendor|odm|apex|product)|^(?:com\.)?(?:google\.)?android\.|^vendor\.|^system\b'
  - '^com\.(?:miui|xiaomi|oplus|coloros|heytap|vivo|bbk|samsung|sec|mediatek|huawei|hihonor|qualcomm|qti|transsion|motorola|google\.process)\.'
  - '^\w*(?:server|service|_hal|daemon)\w*$'
# One such line shows that Android or Play services wrote it.
system_line:
  - '\[CONTEXT service_id=|\b(?:GmsDebugLogger|Chimera(?:Config|Module|File|Debug)\w+|Finsky|GoogleInputMethod\w*|SuperPacks|Superpacks)\b'
  - '\bStart proc \d+:|\bhas died: |\b(?:WifiNative|WifiService|ConnectivityService|PowerManagerService|ActivityTaskManager|AlarmManagerService)\W*:'
# A process is the system's if most of its lines have such tags.
system_tag:
  - '^(?:Wifi|wifi|wpa_|wlan|Bluetooth|bt_|bt[A-Z]|Nfc|NFC|Gnss|gps|RIL|Ril|Telephony|Ims|Camera(?:Service|Provider|Hal)|Cam[Xx]|mtkcam|MtkCam|Audio(?:Flinger|ALSA|Policy)|audio_hw|[Tt]hermal|Battery|health|vendor\.|android\.hardware\.|Keyguard|Launcher|SystemUI|Screenshot|Gms)'
  - '^(?:(?:Activity|Window|Package|Alarm)Manager|SurfaceFlinger|StatusBar|MediaProvider|JobScheduler|netd|resolv|vold|init|installd|artd|dex2oat\d*|lmkd|lowmemorykiller|logd|adbd|Zygote|servicemanager|hwcomposer)$'
# Tags that any app's process may have, so sharing one shows nothing.
shared_tag:
  - '^(?:AndroidRuntime|System(?:\.\w+)?|libc|linker|DEBUG|Process|ActivityThread|Compat\w+|nativeloader|ziparchive|GraphicsEnvironment|NetworkSecurityConfig|OpenGLRenderer|Choreographer|chatty|art|zygote\d*|)$'
