package dev.dimensityfarm.rehearsal;

import java.io.DataInputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.Proxy;
import java.net.URL;
import java.net.URLConnection;

/** The app's whole model: random bytes, from which Painter takes its colours and shapes. */
public final class Table {
  static final int BYTES = 4096;
  private static final int TIMEOUT_MS = 10_000;

  private Table() {}

  /** The file is there only once it is whole. */
  public static void download(String source, File file) throws IOException {
    URL url = new URL(source + (source.endsWith("/") ? "" : "/") + file.getName());
    // A proxy that is set for the phone's Wi-Fi cannot reach a port that adb has reversed.
    URLConnection connection = url.openConnection(Proxy.NO_PROXY);
    connection.setConnectTimeout(TIMEOUT_MS);
    connection.setReadTimeout(TIMEOUT_MS);
    byte[] table = read(connection.getInputStream());
    file.getParentFile().mkdirs();
    File part = new File(file + ".part");
    try (OutputStream out = new FileOutputStream(part)) {
      out.write(table);
    }
    if (!part.renameTo(file)) {
      throw new IOException("cannot rename " + part);
    }
  }

  public static byte[] read(File file) throws IOException {
    return read(new FileInputStream(file));
  }

  private static byte[] read(InputStream stream) throws IOException {
    try (DataInputStream in = new DataInputStream(stream)) {
      byte[] table = new byte[BYTES];
      in.readFully(table);
      return table;
    }
  }
}
