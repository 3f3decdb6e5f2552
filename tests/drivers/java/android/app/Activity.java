package android.app;

public class Activity {
    public static final int RESULT_OK = -1;
    public static final int RESULT_CANCELED = 0;

    public android.view.Window getWindow() {
        return new android.view.Window();
    }
}
