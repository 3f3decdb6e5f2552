# vivo and iQOO. No property is known to mirror the switches.
# Dialogs: rules and scripts that users publish for vivo's installer. The English texts are
# translations that no report confirms.
name: OriginOS or Funtouch OS
makers: [vivo, iqoo]
version: [ro.vivo.os.version]
switches:
  - name: "'Install via USB' (USB 安装)"
    allows: [install]
  - name: "'USB simulated clicks' (USB 模拟点击)"
    allows: [input]
dialogs:
  - &installer
    package: com.android.packageinstaller
    tick: [已了解应用的风险检测结果, I understand the risk detection results of the app]
    confirm: [继续安装, 繼續安裝, Continue installation, Install anyway]
    close: [完成, Done]
  - <<: *installer
    package: com.vivo.packageinstaller
  # It asks for the account's password, so it has no button for the farm.
  - package: com.bbk.account
    activities: [AccountVerifyActivity]
