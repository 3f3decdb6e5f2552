package android.net;

public class Credentials {
    private final int uid;

    public Credentials(int pid, int uid, int gid) {
        this.uid = uid;
    }

    public int getUid() {
        return uid;
    }
}
