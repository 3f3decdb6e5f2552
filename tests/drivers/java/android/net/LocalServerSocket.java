package android.net;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Paths;

/** A loopback port, whose number is in a file with the socket's name. */
public class LocalServerSocket {
    private final ServerSocket server;

    public LocalServerSocket(String name) throws IOException {
        server = new ServerSocket(0, 5, InetAddress.getByName("127.0.0.1"));
        Files.write(Paths.get(name), String.valueOf(server.getLocalPort()).getBytes("UTF-8"));
    }

    public LocalSocket accept() throws IOException {
        return new LocalSocket(server.accept());
    }

    public void close() throws IOException {
        server.close();
    }
}
