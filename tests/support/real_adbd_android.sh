#!/system/bin/sh
# Stand-ins for the commands that only Android has, chosen by the name that this file is run as.
# A test makes one misbehave by writing a script to /data/system/override-NAME.
state=/data/system
app=$STAND_IN_PACKAGE
name=${0##*/}
print -r -- "$name $*" >> $state/history
[[ -f $state/override-$name ]] && . $state/override-$name

follow_log() {
  [[ $5 = -d ]] && exec tail -n 1 $state/log
  tail -n +1 -f $state/log | while IFS= read -r line; do
    [[ $line < $6 ]] || print -r -- "$line"
  done
}

case "$name $*" in
  "getprop ") cat /system/build.prop ;;
  getprop*) sed -n "s/^\[$1\]: \[\(.*\)\]$/\1/p" /system/build.prop ;;

  "pm path android") echo package:/system/framework/framework-res.apk ;;
  "pm install-create"*)
    rm -rf $state/session; mkdir $state/session
    [[ $3 = -R ]] && touch $state/session/.new
    echo "Success: created install session [7]" ;;
  "pm install-write"*) cp "$6" "$state/session/$5" && echo "Success: streamed $3 bytes" ;;
  "pm install-commit 7")
    if [[ -d $state/app && -f $state/session/.new ]]; then
      echo "Failure [INSTALL_FAILED_ALREADY_EXISTS: Attempt to re-install $app]"; exit 1
    fi
    rm -rf $state/app; mv $state/session $state/app; echo Success ;;
  "pm install-abandon 7") rm -rf $state/session; echo Success ;;
  "pm uninstall"*)
    [[ $2 = "$app" && -d $state/app ]] || { echo "Failure [DELETE_FAILED_INTERNAL_ERROR]"; exit 1; }
    rm -rf $state/app "/data/user/0/$app" "/sdcard/Android/data/$app"; echo Success ;;
  "pm clear"*) [[ $2 = "$app" && -d $state/app ]] || { echo Failed >&2; exit 1; }; echo Success ;;
  "pm grant"*) ;;

  "dumpsys package"*)
    [[ $2 = "$app" && -d $state/app ]] || { echo "Unable to find package: $2"; exit; }
    print "Packages:\n  Package [$app] (abc):\n    appId=10200"
    print "    versionCode=104 minSdk=31 targetSdk=35\n    versionName=0.1.0\n    flags=[ HAS_CODE ]"
    print "    lastUpdateTime=2026-01-01 00:00:00\n    User 0: installed=true notLaunched=true"
    print "      firstInstallTime=2026-01-01 00:00:00" ;;
  "dumpsys battery")
    print "Current Battery Service state:\n  USB powered: true\n  level: 90\n  temperature: 290" ;;
  "dumpsys thermalservice")
    print "Thermal Status: 0\nCurrent temperatures from HAL:"
    print "\tTemperature{mValue=30.5, mType=3, mName=SKIN, mStatus=0}"
    print "\tTemperature{mValue=36.0, mType=9, mName=NPU, mStatus=0}" ;;
  "dumpsys window policy") print "  KeyguardServiceDelegate\n    showing=false\n    secure=false" ;;
  "dumpsys activity"* | "am force-stop"* | "input keyevent"* | "wm dismiss-keyguard") ;;
  "am start"*) print "Status: ok\nComplete" ;;

  "settings get"*) cat "$state/$2.$3" 2>/dev/null || echo null ;;
  "settings put"*) print -r -- "$4" > "$state/$2.$3" ;;
  "settings delete"*) rm -f "$state/$2.$3" ;;
  "bmgr autorestore true")
    echo 1 > $state/secure.backup_auto_restore; echo "Auto restore is now enabled for user 0" ;;
  "bmgr autorestore false")
    echo 0 > $state/secure.backup_auto_restore; echo "Auto restore is now disabled for user 0" ;;

  # There is only one user here, so this gives the app's folder but hides nothing.
  run-as*)
    [[ $1 = "$app" && -d $state/app ]] || { echo "run-as: unknown package: $1" >&2; exit 1; }
    [[ -f $state/debuggable ]] || { echo "run-as: package not debuggable: $1" >&2; exit 1; }
    mkdir -p "/data/user/0/$app" && cd "/data/user/0/$app" && shift && exec "$@" ;;

  logcat*) follow_log "$@" ;;
  log*)
    now=$(date '+%m-%d %H:%M:%S.%N')
    print -r -- "${now:0:18} $$ $$ I $4: $5" >> $state/log ;;
  *) echo "$name: no stand-in for: $*" >&2; exit 1 ;;
esac
