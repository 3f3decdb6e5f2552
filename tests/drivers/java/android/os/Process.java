package android.os;

public class Process {
    public static int myPid() {
        return 4321;
    }
}
