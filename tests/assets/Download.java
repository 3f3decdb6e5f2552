import java.io.RandomAccessFile;
import java.util.stream.IntStream;
import okhttp3.OkHttpClient;
import okhttp3.Request;
import okhttp3.Response;

/** Downloads args[0] into args[1] with OkHttp's defaults: four ranges, the last one first. */
public class Download {
    public static void main(String[] args) throws Exception {
        OkHttpClient client = new OkHttpClient.Builder().proxy(java.net.Proxy.NO_PROXY).build();
        Response head = client.newCall(new Request.Builder().url(args[0]).head().build()).execute();
        long part = Long.parseLong(head.header("Content-Length")) / 4;
        try (RandomAccessFile file = new RandomAccessFile(args[1], "rw")) {
            for (int n : IntStream.of(3, 2, 1, 0).toArray()) {
                Request request = new Request.Builder()
                        .url(args[0])
                        .header("Range", "bytes=" + n * part + "-" + ((n + 1) * part - 1))
                        .header("If-Match", head.header("ETag"))
                        .build();
                file.seek(n * part);
                file.write(client.newCall(request).execute().body().bytes());
            }
        }
        System.exit(0);
    }
}
