package android.content;

import android.app.Activity;
import android.app.Instrumentation;
import android.content.pm.PackageManager;
import java.io.File;

/** The app's folders are below the working folder. */
public class Context {
    private final Instrumentation runner;

    public Context(Instrumentation runner) {
        this.runner = runner;
    }

    public String getPackageName() {
        return "com.example.paint";
    }

    public PackageManager getPackageManager() {
        return new PackageManager();
    }

    public File getFilesDir() {
        return new File("private");
    }

    public File getCacheDir() {
        return new File("cache");
    }

    public File getExternalFilesDir(String type) {
        File folder = new File("Android/data/" + getPackageName() + "/files/" + type);
        folder.mkdirs();
        return folder;
    }

    public void startActivity(Intent intent) {
        System.err.println("activity started");
        if (!Boolean.getBoolean("locked")) {
            new Thread(() -> runner.callActivityOnResume(new Activity())).start();
        }
    }
}
