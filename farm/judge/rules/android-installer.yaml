# What the package manager, adb, Gradle and Android Studio say when an install fails.
sources:
  - https://github.com/Reginer/aosp-android-jar/tree/262f6ae93116/android-36/src/com/android/server/pm
  - https://github.com/RikkaApps/Shizuku/issues/252
  - https://github.com/xiaocong/android-uiautomator-server/issues/40
rules:
  - cause: storage
    pattern: 'INSTALL_FAILED_INSUFFICIENT_STORAGE|Requested internal only, but not enough space'
    says: 'the phone had no room for the install'
    example: 'Failure [INSTALL_FAILED_INSUFFICIENT_STORAGE]'
  - cause: install-refused
    pattern: 'INSTALL_FAILED_(?:USER_RESTRICTED|ABORTED|VERIFICATION_\w+|CANCELLED_BY_USER|REJECTED\w*|CONFLICTING_PROVIDER|DUPLICATE_PERMISSION)|INSTALL_CANCELL?ED_BY_USER|Failure \[-\d+|OPLUS_ADB_INSTALL_CANCEL|(?i:install\w* (?:via USB is disabled|failed.*\W-99\b))'
    says: 'the phone refused the install'
    example: 'Failure [INSTALL_FAILED_USER_RESTRICTED: Install canceled by user]'
  - cause: install-failed
    pattern: '(?P<what>INSTALL_(?:PARSE_)?FAILED_[A-Z_]+)'
    unless: 'INSUFFICIENT_STORAGE|USER_RESTRICTED|ABORTED|VERIFICATION_|CANCELLED_BY_USER|_REJECTED|CONFLICTING_PROVIDER|DUPLICATE_PERMISSION|Failure \[-\d'
    says: 'Android rejected the APK with {what}'
    example: 'Failure [INSTALL_FAILED_NO_MATCHING_ABIS: Failed to extract native libraries]'
  - clears: [install-refused, install-failed, storage]
    pattern: '^Success\s*$|Install successfully finished'
    example: 'Success'
