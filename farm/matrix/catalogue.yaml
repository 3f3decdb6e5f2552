# The chips that the farm can name. A matrix adds its own with `platform:` on a chip entry.
#
# platform: ro.board.platform, which is all that a chip entry selects by unless it narrows.
# bins:     values of ro.vendor.soc.model.part_name that only this chip has.
# models:   values of ro.product.model or ro.soc.model that only this chip has.
#
# Bins and models come from Google Play's device catalogue and from community tables, and only
# put a name to a phone. Those that the sources disagree on are left out.
chips:
  Dimensity 9500:
    platform: mt6993
  Dimensity 9400:
    platform: mt6991
    bins: [MT6991Z/CZB]
    models: [PKB110, PKC110, V2405A]
  Dimensity 9400+:
    platform: mt6991
    bins: [MT6991Z/TCZA, MT6991Z/TCZB, MT8799Z/TNZB]
    models: [MT8799, PKT110, 2506BPN68G, 25079RPDCC, OPD2506]
  Dimensity 9500s:
    platform: mt6991
    bins: [MT6991Z/SCZB, MT6991Z/ECZB]
  Dimensity 9300:
    platform: mt6989
    models: [V2309A]
  Dimensity 9300+:
    platform: mt6989
    bins: [MT6989W/TCZA]
    models: [V2359A, 2407FPN8EG]
  Dimensity 9400e:
    platform: mt6989
    bins: [MT6989T_e]
    models: [RMX5061]
  Dimensity 9200:
    platform: mt6985
    models: [V2241A]
  Dimensity 9200+:
    platform: mt6985
    bins: [MT6985W/TCZA]
    models: [23078PND5G]
  Dimensity 9000:
    platform: mt6983
    models: [22011211C]
  Dimensity 9000+:
    platform: mt6983
  Dimensity 8400:
    platform: mt6899
    models: [2412DPC0AG]
  Dimensity 8450:
    platform: mt6899
    bins: [MT6899Z_D/ZA]
  Dimensity 8500:
    platform: mt6899
  Dimensity 8300:
    platform: mt6897
    models: [2311DRK48G]
  Dimensity 8350:
    platform: mt6897
    bins: [MT6897Z_B/ZA, MT8792Z/NA]
    models: [PKM110]
  Snapdragon 8 Gen 3:
    platform: pineapple
  Snapdragon 8 Elite:
    platform: sun
  Snapdragon 8 Elite Gen 5:
    platform: canoe

# Part numbers, of tablets and Snapdragons, that stand for a platform with another name.
aliases:
  mt8799: mt6991
  mt8792: mt6897
  sm8650: pineapple
  sm8750: sun
  sm8850: canoe
