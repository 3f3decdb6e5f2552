# OPPO, OnePlus and realme.
# Properties: getActivity/AndroidSystemPropertyCollect. That the property mirrors the switch is
# inferred from its name. The new name: RikkaApps/websites 7174, one report.
# Dialogs: gkd-kit/subscription 1236, gkd-kit/gkd 1352, callstack/agent-device 2364 and 2619.
# The English buttons are translations that no report confirms.
name: ColorOS
makers: [oppo, oneplus, realme]
version: [ro.build.version.oplusrom, ro.build.version.opporom]
switches:
  - name: "'Disable permission monitoring' (禁止权限监控)"
    renamed:
      16: "'Disable system optimization' (hidden while the language is Simplified Chinese)"
    allows: [install, input]
    property: persist.sys.permission.enable
    on_values: ["false", "0"]
dialogs:
  # A bare "Install" is left out: these pages advertise other apps with such buttons.
  - package: com.oplus.appdetail
    activities: [InstallGuideActivity, PackageParsingV2Activity, InstallStart, InstallFinishActivity]
    confirm:
      - com.oplus.appdetail:id/view_bottom_guide_continue_install_btn
      - 继续安装
      - 繼續安裝
      - Continue installation
      - Continue installing
      - Install anyway
    busy: [正在扫描, 正在掃描, Scanning]
    close: [完成, Done]
  - package: com.android.packageinstaller
    confirm: [继续安装, 繼續安裝, Continue installation, Install anyway]
    close: [com.android.packageinstaller:id/done_button, 完成, Done]
  # It asks for the account's password, so it has no button for the farm.
  - package: com.coloros.safecenter
