package android.view;

public class Window {
    public void addFlags(int flags) {
        System.err.println("window flags " + flags);
    }
}
