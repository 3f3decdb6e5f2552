# Xiaomi, Redmi and POCO.
# Properties: getActivity/AndroidSystemPropertyCollect. That they mirror the switches is inferred
# from their names. Dialog: wxxsfxyzm/InstallerX-Revived 631, ReChronoRain/HyperCeiler 242.
# Ceiling: exit records that read "used too many pss resource ... pss threshold:6291456kb".
name: HyperOS or MIUI
makers: [xiaomi, redmi, poco]
version: [ro.mi.os.version.name, ro.miui.ui.version.name]
switches:
  - name: "'Install via USB' (USB 安装)"
    allows: [install]
    property: persist.security.adbinstall
  - name: "'USB debugging (Security settings)' (USB 调试（安全设置）)"
    allows: [input]
    property: persist.security.adbinput
ceiling:
  kilobytes: 6291456
  where: ro.mi.os.version.name
  property: persist.sys.stability.pss_highest_line
dialogs:
  - package: com.miui.securitycenter
    activities: [AdbInstallActivity]
    confirm: [继续安装, 繼續安裝, 安装, 安裝, Install]
