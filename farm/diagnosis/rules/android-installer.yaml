# What the package manager, adb, Gradle and Android Studio say when an install fails.
sources:
  - https://github.com/Reginer/aosp-android-jar/tree/262f6ae93116/android-36/src/com/android/server/pm
  - https://github.com/RikkaApps/Shizuku/issues/252
  - https://github.com/xiaocong/android-uiautomator-server/issues/40
  - https://github.com/rom1v/sndcpy/issues/273
  - https://github.com/flutter/flutter/issues/151336
rules:
  - cause: storage
    pattern: 'INSTALL_FAILED_INSUFFICIENT_STORAGE|Requested internal only, but not enough space'
    says: 'the phone had no room for the install'
    example: 'Failure [INSTALL_FAILED_INSUFFICIENT_STORAGE]'
  - cause: install-refused
    pattern:
      - &refused 'INSTALL_FAILED_(?:USER_RESTRICTED|ABORTED|VERIFICATION_|\w*CANCEL|REJECTED|\w*BLOCKED|CONFLICTING_PROVIDER|DUPLICATE_PERMISSION|INTERNAL_ERROR: Permission [Dd]enied)|Failure \[-\d+'
      - 'INSTALL_CANCELL?ED_BY_USER|OPLUS_ADB_INSTALL_CANCEL|(?i:install\w* (?:via USB is disabled|failed.*\W-99\b))'
      - 'Security\s?[Ee]xception: .*(?:INSTALL_GRANT_RUNTIME_PERMISSIONS|install operation|prevents installing)'
      - 'failed to install .*Security\s?[Ee]xception|Install canceled by user|User rejected permissions'
    says: 'the phone refused the install'
    example: 'Failure [INSTALL_FAILED_USER_RESTRICTED: Install canceled by user]'
  - cause: install-failed
    pattern: '(?P<what>INSTALL_(?:PARSE_)?FAILED_[A-Z_]+)'
    unless: [*refused, INSUFFICIENT_STORAGE]
    says: 'Android rejected the APK with {what}'
    example: 'Failure [INSTALL_FAILED_NO_MATCHING_ABIS: Failed to extract native libraries]'
  - cause: install-failed
    symptom: true
    plain_words: true
    pattern:
      - 'Failed to parse APK file|App not installed as |problem (?:while )?parsing the package'
      - '解析(?:软件|安装)?包时?出(?:现问题|错)|安装包(?:无效|与系统不兼容)|签名不一致'
    says: 'Android rejected the APK'
    example: 'App not installed as package appears to be invalid.'
  # Some phones give no reason when their prompt is refused or not answered.
  - cause: install-refused
    symptom: true
    pattern: 'adb(?:\.exe)?: failed to install \S.*\.apk:\s*$'
    says: 'the phone refused the install, and gave no reason'
    example: 'adb: failed to install app.apk:'
  - clears: [install-refused, install-failed, storage]
    pattern: '^Success\s*$|Install successfully finished'
    example: 'Success'
