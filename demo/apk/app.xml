<manifest xmlns:android="http://schemas.android.com/apk/res/android"
    package="dev.dimensityfarm.demo" android:versionName="0.1.0">
  <uses-sdk android:minSdkVersion="31" android:targetSdkVersion="35" />
  <uses-permission android:name="android.permission.INTERNET" />
  <uses-permission android:name="android.permission.POST_NOTIFICATIONS" />
  <application android:label="Farm Demo" android:allowBackup="true">
    <uses-native-library android:name="libneuronusdk_adapter.mtk.so" android:required="false" />
    <uses-native-library android:name="libneuronusdk_adapter.9.mtk.so" android:required="false" />
    <activity android:name=".MainActivity" android:exported="true">
      <intent-filter>
        <action android:name="android.intent.action.MAIN" />
        <category android:name="android.intent.category.LAUNCHER" />
      </intent-filter>
    </activity>
  </application>
</manifest>
