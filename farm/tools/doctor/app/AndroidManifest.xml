<manifest xmlns:android="http://schemas.android.com/apk/res/android"
    package="dev.dimensityfarm.rehearsal" android:versionCode="2" android:versionName="2">
  <uses-sdk android:minSdkVersion="29" android:targetSdkVersion="35" />
  <uses-permission android:name="android.permission.INTERNET" />
  <!-- The app uses neither of these. The rehearsal sees whether adb may grant them. -->
  <uses-permission android:name="android.permission.POST_NOTIFICATIONS" />
  <uses-permission android:name="android.permission.READ_EXTERNAL_STORAGE" android:maxSdkVersion="32" />
  <!-- Not debuggable, like a release build. The table comes by plain HTTP, over adb. -->
  <application android:label="Farm Rehearsal" android:allowBackup="false"
      android:usesCleartextTraffic="true"
      android:theme="@android:style/Theme.DeviceDefault.Light.NoActionBar">
    <activity android:name=".Main" android:exported="true"
        android:configChanges="orientation|screenSize|screenLayout|keyboard|keyboardHidden|uiMode"
        android:windowSoftInputMode="stateAlwaysHidden|adjustPan">
      <intent-filter>
        <action android:name="android.intent.action.MAIN" />
        <category android:name="android.intent.category.LAUNCHER" />
      </intent-filter>
    </activity>
  </application>
</manifest>
