# The virtual phones, by chip id. Memory is in GiB: the total, and what is available at rest.
# An adapter is the version and the devices that it reports once loaded.
# The vendors' properties take effect: the log's level and quota, and the ceiling on an app's PSS.
# The ceilings of 8 GB are made up, so that the Xiaomi phones differ.
"9500":
  manufacturer: OPPO
  model: PLG110
  platform: mt6993
  soc: MT6993
  android: 16
  memory: [15.1, 9.5]
  props:
    ro.vendor.oplus.market.name: OPPO Find X9 Pro
    ro.vendor.soc.model.part_name: MT6993W/CZA
    ro.build.version.oplusrom: V16.0.0
    persist.sys.permission.enable: "false"
    persist.logd.flowctrl.quota.rows: "300"
  runtime: /vendor/lib64/libneuron_runtime.9.so
  adapters:
    libneuronusdk_adapter.mtk.so: [8.2.26, []]
    libneuronusdk_adapter.9.mtk.so: [9.2.0, [mtk-dsp, mtk-mdla]]
"9400":
  manufacturer: vivo
  model: V2405A
  platform: mt6991
  soc: MT6991
  android: 15
  memory: [15.1, 9.0]
  props:
    ro.vivo.market.name: vivo X200 Pro
    ro.vendor.soc.model.part_name: MT6991Z/CZB
    ro.vivo.os.version: "15.0"
    log.tag: I
  runtime: /vendor/lib64/mt6991/libneuron_runtime.8.so
  adapters:
    libneuronusdk_adapter.mtk.so: [8.2.26, [mtk-gpu, mtk-dsp, mtk-mdla]]
9400plus:
  manufacturer: Xiaomi
  model: 25079RPDCC
  platform: mt6991
  soc: MT8799
  android: 15
  memory: [11.1, 5.0]
  props:
    ro.product.marketname: REDMI K Pad
    ro.build.characteristics: tablet
    ro.mi.os.version.name: OS2.0
    persist.security.adbinstall: "1"
    persist.security.adbinput: "1"
    persist.sys.stability.pss_highest_line: "8388608"
  runtime: /vendor/lib64/mt6991/libneuron_runtime.8.so
  adapters:
    libneuronusdk_adapter.mtk.so: [8.2.26, [mtk-gpu, mtk-dsp, mtk-mdla]]
"8400":
  manufacturer: Xiaomi
  model: 2412DPC0AG
  platform: mt6899
  soc: MT6899
  android: 15
  memory: [11.1, 7.5]
  props:
    ro.product.marketname: POCO X7 Pro
    ro.mi.os.version.name: OS2.0
    persist.security.adbinstall: "1"
    persist.security.adbinput: "1"
    persist.sys.stability.pss_highest_line: "8388608"
  runtime: /vendor/lib64/mt6899/libneuron_runtime.8.so
  adapters:
    libneuronusdk_adapter.mtk.so: [8.2.26, [mtk-gpu, mtk-dsp, mtk-mdla]]
"8350":
  manufacturer: OPPO
  model: PKM110
  platform: mt6897
  soc: MT6897
  android: 15
  memory: [11.1, 7.2]
  props:
    ro.vendor.oplus.market.name: OPPO Reno13
    ro.vendor.soc.model.part_name: MT6897Z_B/ZA
    ro.build.version.oplusrom: V15.0.0
    persist.sys.permission.enable: "false"
    persist.logd.flowctrl.quota.rows: "300"
  runtime: /vendor/lib64/mt6897/libneuron_runtime.7.so
  adapters:
    libneuronusdk_adapter.mtk.so: [7.2.4, [mtk-gpu, mtk-dsp, mtk-mdla]]
"8300":
  manufacturer: Xiaomi
  model: 2311DRK48G
  platform: mt6897
  soc: MT6897
  android: 14
  memory: [11.1, 7.0]
  props:
    ro.product.marketname: POCO X6 Pro
    ro.mi.os.version.name: OS1.0
    persist.security.adbinstall: "1"
    persist.security.adbinput: "1"
    persist.sys.stability.pss_highest_line: "6291456"
  runtime: /vendor/lib64/mt6897/libneuron_runtime.7.so
  adapters:
    libneuronusdk_adapter.mtk.so: [7.2.4, [mtk-gpu, mtk-dsp, mtk-mdla]]
