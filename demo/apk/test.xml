<manifest xmlns:android="http://schemas.android.com/apk/res/android"
    package="dev.dimensityfarm.demo.test" android:versionName="0.1.0">
  <uses-sdk android:minSdkVersion="31" android:targetSdkVersion="35" />
  <instrumentation android:name="dev.dimensityfarm.FarmInstrumentation"
      android:targetPackage="dev.dimensityfarm.demo" />
  <application android:label="Farm Demo Test" />
</manifest>
