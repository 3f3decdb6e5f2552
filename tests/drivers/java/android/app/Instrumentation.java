package android.app;

import android.content.Context;
import android.os.Bundle;

/** Stands in for Android on a desktop: `main` is `am instrument -r -w` and ActivityThread. */
public class Instrumentation {
    private final Context context = new Context(this);

    /** The class's name, then each key and its value. */
    public static void main(String[] words) throws Exception {
        Bundle arguments = new Bundle();
        for (int index = 1; index < words.length; index += 2) {
            arguments.putString(words[index], words[index + 1]);
        }
        Instrumentation runner =
                (Instrumentation) Class.forName(words[0]).getConstructor().newInstance();
        runner.onCreate(arguments);
        runner.callApplicationOnCreate(new Application());
    }

    public void onCreate(Bundle arguments) {}

    public void onStart() {}

    public void start() {
        new Thread(this::onStart).start();
    }

    public Context getTargetContext() {
        return context;
    }

    public void callApplicationOnCreate(Application application) {
        application.onCreate();
    }

    public void callActivityOnResume(Activity activity) {}

    public void sendStatus(int code, Bundle values) {
        values.print("INSTRUMENTATION_STATUS");
        System.out.println("INSTRUMENTATION_STATUS_CODE: " + code);
        if ("launch".equals(values.getString("farm"))) {
            // A line on stdin stands for `am start`.
            new java.util.Scanner(System.in).nextLine();
            context.startActivity(null);
        }
    }

    public void finish(int code, Bundle values) {
        values.print("INSTRUMENTATION_RESULT");
        System.out.println("INSTRUMENTATION_CODE: " + code);
        Runtime.getRuntime().halt(0);
    }
}
