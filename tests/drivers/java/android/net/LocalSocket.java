package android.net;

import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.Socket;

/** The peer's first four bytes stand for the uid that the kernel would give. */
public class LocalSocket {
    private final Socket socket;
    private final int uid;

    LocalSocket(Socket socket) throws IOException {
        this.socket = socket;
        uid = new DataInputStream(socket.getInputStream()).readInt();
    }

    public Credentials getPeerCredentials() throws IOException {
        return new Credentials(0, uid, uid);
    }

    public InputStream getInputStream() throws IOException {
        return socket.getInputStream();
    }

    public OutputStream getOutputStream() throws IOException {
        return socket.getOutputStream();
    }

    public void close() throws IOException {
        socket.close();
    }
}
