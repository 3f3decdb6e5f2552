package android.app;

public class Application {
    /** Slow, so that an instrumentation that does not wait for it is seen to run first. */
    public void onCreate() {
        java.util.concurrent.locks.LockSupport.parkNanos(200_000_000);
        System.err.println("application created");
    }
}
