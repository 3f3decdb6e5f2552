package dev.dimensityfarm;

import android.app.Activity;
import android.app.Application;
import android.app.Instrumentation;
import android.content.Context;
import android.content.Intent;
import android.net.LocalServerSocket;
import android.net.LocalSocket;
import android.os.Bundle;
import android.os.Process;
import android.util.Base64;
import android.util.Log;
import android.view.WindowManager;
import java.io.BufferedReader;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;

/**
 * Lets dimensity-farm drive an app, by version 1 of its session protocol.
 *
 * <p>Copy this file, unchanged, into the test APK and never into the app. Extend it with {@link
 * #download} and {@link #generate}, and implement those of the interfaces below that the app can
 * honour. They are called one at a time, off the main thread, after the launcher activity has
 * resumed. Each blocks until its work is over, and throws if it failed.
 */
public abstract class FarmInstrumentation extends Instrumentation {
    /** Fetches whatever the app thinks it lacks, through the code behind its download button. */
    protected abstract void download() throws Exception;

    /** One new image, as the bytes of a PNG file. */
    protected abstract byte[] generate(Tier tier, String prompt, long seed, int steps)
            throws Exception;

    public interface ListsAssets {
        /** The folder that holds the model. Every file below it is hashed. */
        File modelFolder() throws Exception;
    }

    public interface ListsSteps {
        /** The step counts that the app's own control would offer now. */
        List<Integer> listSteps(Tier tier) throws Exception;
    }

    public interface ChecksItself {
        /** Each graph that the app's own check covered, and whether it passed. */
        Map<String, Boolean> selfCheck(Tier tier) throws Exception;
    }

    public interface ReadsNotice {
        /** The support notice that a user sees now, or null. */
        String readNotice() throws Exception;
    }

    public interface SetsSources {
        /** Where downloads come from, primary first, until the process ends. */
        void setSources(List<String> urls) throws Exception;
    }

    public interface ClearsCache {
        /** Deletes every compiled graph, published ones too, and unloads the model. */
        void clearCache() throws Exception;
    }

    public interface TakesOptions {
        /** The options that the app understands. A test that asks for another is skipped. */
        List<String> optionNames();

        /** The same for input files, such as a source image or a mask. */
        List<String> inputNames();

        /** Called for a request that has options or inputs. The files are deleted afterwards. */
        byte[] generate(Tier tier, String prompt, long seed, int steps, JSONObject options,
                Map<String, File> inputs) throws Exception;
    }

    public interface Cancels {
        /**
         * Does what the app's cancel button does, and returns at once. It is called on another
         * thread while generate works, which should then throw or return null.
         */
        void cancel() throws Exception;
    }

    public interface Traces {
        /** While this is on, the app gives each tensor at a graph's boundary to {@code tensor}. */
        void setTracing(boolean on) throws Exception;
    }

    public interface CompilesOps {
        /** How many ops the graph has. */
        int countOps(Tier tier, String graph) throws Exception;

        /** Compiles only these ops, counted from 0 and with no cache. Returns the result code. */
        int compileOps(Tier tier, String graph, int first, int last) throws Exception;
    }

    /** Whether a tensor goes into its graph or comes out of it. */
    public enum Role { INPUT, OUTPUT }

    /** A size and a precision, as the matrix names them. */
    public static final class Tier {
        public final String name;
        public final int width;
        public final int height;
        public final String precision;

        Tier(JSONObject request) throws JSONException {
            name = request.getString("tier");
            width = request.getInt("width");
            height = request.getInt("height");
            precision = request.getString("precision");
        }
    }

    /** A failure with the runtime's result code. Any other exception is reported without one. */
    public static final class Failure extends Exception {
        private static final long serialVersionUID = 1L;
        final int code;

        public Failure(String message, int code) {
            super(message);
            this.code = code;
        }
    }

    private interface Operation {
        JSONObject answer(JSONObject request) throws Exception;
    }

    private static final String TAG = "FarmInstrumentation";
    private static final int PROTOCOL = 1;
    private static final int STATUS_IN_PROGRESS = 2;
    private static final int ROOT_UID = 0;
    private static final int SHELL_UID = 2000;
    private static final long PROGRESS_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    private final CountDownLatch created = new CountDownLatch(1);
    private final CountDownLatch resumed = new CountDownLatch(1);
    private final Object sending = new Object();
    private final List<JSONObject> early = new ArrayList<>();
    private OutputStream farm;
    private Bundle arguments;
    private final Object tracing = new Object();
    private File traceFolder;
    private JSONArray traced;
    private IOException traceError;
    private volatile Object cancelId;
    private volatile Object requestId;
    private volatile boolean cancelled;
    private volatile long lastProgress = System.nanoTime() - PROGRESS_NANOS;

    /** Bytes of the whole download, or steps of an image. Any thread may report an event. */
    public final void progress(long done, long total) {
        long now = System.nanoTime();
        boolean bytes = total <= 0 || total > 1000;
        if (!bytes || done == total || now - lastProgress >= PROGRESS_NANOS) {
            lastProgress = now;
            send(object("event", "progress", "done", done, "total", total));
        }
    }

    /** The runtime library has loaded. {@code devices} is null if the app did not ask it. */
    public final void library(String name, String version, List<String> devices) {
        JSONArray names = devices == null ? null : new JSONArray(devices);
        send(object("event", "library", "name", name, "version", version, "devices", names));
    }

    /** A graph has loaded, or failed to. {@code file} is relative to the model's folder. */
    public final void graph(String name, boolean compiled, int code, String file, String device) {
        String action = compiled ? "compiled" : "restored";
        send(object("event", "graph", "name", name, "action", action, "code", code,
                "file", file, "device", device));
    }

    /** A part of a generation has ended. The name "total" is the time that the app shows. */
    public final void phase(String name, double seconds) {
        if (!Double.isNaN(seconds) && !Double.isInfinite(seconds)) {
            send(object("event", "phase", "name", name, "seconds", seconds));
        }
    }

    /** What the model really got. Call it where the model is run, not where the request is read. */
    public final void ran(String prompt, long seed, int steps, String precision) {
        send(object("event", "ran", "prompt", prompt, "seed", seed, "steps", steps,
                "precision", precision));
    }

    /**
     * Adds a tensor to the trace, and does nothing in a request that is not traced. {@code step} is
     * -1 outside the denoising loop. {@code data} is read from its position to its limit, and is
     * not changed. {@code scale} is 0 unless the tensor is quantised.
     */
    public final void tensor(String name, int step, String graph, Role role, String dtype,
            int[] shape, ByteBuffer data, double scale, int zeroPoint) {
        synchronized (tracing) {
            if (traceFolder == null) {
                return;
            }
            String file = traced.length() + ".raw";
            try (FileOutputStream out = new FileOutputStream(new File(traceFolder, file))) {
                for (ByteBuffer rest = data.duplicate(); rest.hasRemaining(); ) {
                    out.getChannel().write(rest);
                }
            } catch (IOException error) {
                traceError = error;
            }
            JSONArray sizes = new JSONArray();
            for (int size : shape) {
                sizes.put(size);
            }
            traced.put(object("file", file, "name", name, "step", step < 0 ? null : step,
                    "graph", graph, "role", role.name().toLowerCase(Locale.ROOT), "dtype", dtype,
                    "shape", sizes, "scale", scale == 0 ? null : scale, "zero_point", zeroPoint));
        }
    }

    /** The same for an array of floats. */
    public final void tensor(String name, int step, String graph, Role role, int[] shape,
            float[] values) {
        ByteBuffer data = ByteBuffer.allocate(4 * values.length).order(ByteOrder.LITTLE_ENDIAN);
        data.asFloatBuffer().put(values);
        tensor(name, step, graph, role, "float32", shape, data, 0, 0);
    }

    /** True once the farm has hung up. The working thread is interrupted too. */
    public final boolean isCancelled() {
        return cancelled;
    }

    @Override
    public void onCreate(Bundle arguments) {
        super.onCreate(arguments);
        this.arguments = arguments == null ? new Bundle() : arguments;
        start();
    }

    @Override
    public void callApplicationOnCreate(Application application) {
        super.callApplicationOnCreate(application);
        created.countDown();
    }

    @Override
    public void callActivityOnResume(Activity activity) {
        activity.getWindow().addFlags(WindowManager.LayoutParams.FLAG_KEEP_SCREEN_ON);
        super.callActivityOnResume(activity);
        resumed.countDown();
    }

    @Override
    public void onStart() {
        Bundle result = new Bundle();
        try {
            runSession();
        } catch (Throwable error) {
            Log.e(TAG, "The session failed", error);
            result.putString("error", describe(error));
        }
        finish(result.isEmpty() ? Activity.RESULT_OK : Activity.RESULT_CANCELED, result);
    }

    private void runSession() throws Exception {
        String name = arguments.getString("socket");
        if (!String.valueOf(PROTOCOL).equals(arguments.getString("protocol")) || name == null) {
            throw new Failure("this test APK needs -e protocol " + PROTOCOL + " -e socket NAME", 0);
        }
        long patience = Long.parseLong(arguments.getString("timeout", "60"));
        // Android starts this thread before it calls Application.onCreate.
        if (!created.await(patience, TimeUnit.SECONDS)) {
            throw new Failure("Application.onCreate did not return in " + patience + " s", 0);
        }
        // Not try-with-resources: these sockets are Closeable only on newer Android.
        LocalServerSocket server = new LocalServerSocket(name);
        try {
            delete(inputFolder()); // A session that was killed may have left some.
            launch(patience);
            status("ready");
            LocalSocket socket = accept(server, patience);
            try {
                serve(socket);
            } finally {
                socket.close();
            }
        } finally {
            server.close();
        }
    }

    private void status(String word) {
        Bundle status = new Bundle();
        status.putString("farm", word);
        sendStatus(STATUS_IN_PROGRESS, status);
    }

    /** Not startActivitySync, which waits for an idle screen that an animation never gives. */
    private void launch(long patience) throws Exception {
        Context app = getTargetContext();
        Intent intent = app.getPackageManager().getLaunchIntentForPackage(app.getPackageName());
        if (intent == null) {
            return;
        }
        if ("host".equals(arguments.getString("launch"))) {
            status("launch"); // HyperOS lets the shell start an activity, but not this class.
        } else {
            app.startActivity(intent.addFlags(Intent.FLAG_ACTIVITY_NEW_TASK));
        }
        if (!resumed.await(patience, TimeUnit.SECONDS)) {
            throw new Failure("the launcher activity did not resume in " + patience + " s: unlock"
                    + " the phone, and let the app open windows from the background", 0);
        }
    }

    /** On a thread of its own, since accept has no timeout and close does not wake it. */
    private static LocalSocket accept(LocalServerSocket server, long patience) throws Exception {
        FutureTask<LocalSocket> accepted = new FutureTask<>(() -> {
            while (true) {
                LocalSocket socket = server.accept();
                int uid = socket.getPeerCredentials().getUid();
                if (uid == SHELL_UID || uid == ROOT_UID) {
                    return socket;
                }
                Log.w(TAG, "Refused a connection from uid " + uid);
                socket.close();
            }
        });
        new Thread(accepted, "farm-accept").start();
        try {
            return accepted.get(patience, TimeUnit.SECONDS);
        } catch (TimeoutException error) {
            throw new Failure("the farm did not connect in " + patience + " s", 0);
        }
    }

    /** This thread only reads, so it sees the farm hang up while a request is at work. */
    private void serve(LocalSocket socket) throws Exception {
        Map<String, Operation> operations = operations();
        synchronized (sending) {
            farm = socket.getOutputStream();
            send(hello(new ArrayList<>(operations.keySet())));
            for (JSONObject event : early) {
                send(event);
            }
        }
        BufferedReader lines = new BufferedReader(
                new InputStreamReader(socket.getInputStream(), StandardCharsets.UTF_8));
        ExecutorService worker = Executors.newSingleThreadExecutor();
        try {
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                String request = line;
                if (!cancelIfAsked(request)) {
                    worker.execute(() -> send(answer(operations, request)));
                }
            }
        } catch (IOException hungUp) {
            Log.w(TAG, "The connection broke: " + hungUp);
        } finally {
            cancelled = true;
            worker.shutdownNow();
            worker.awaitTermination(2, TimeUnit.SECONDS);
        }
    }

    private JSONObject hello(List<String> ops) throws JSONException {
        if (this instanceof Cancels) {
            ops.add("cancel");
        }
        JSONObject hello = object("event", "hello", "protocol", PROTOCOL, "pid", Process.myPid(),
                "ops", new JSONArray(ops));
        if (this instanceof TakesOptions) {
            hello.put("options", new JSONArray(((TakesOptions) this).optionNames()));
            hello.put("inputs", new JSONArray(((TakesOptions) this).inputNames()));
        }
        return hello;
    }

    /** A cancel does not wait its turn. It has the id of the request that it is to stop. */
    private boolean cancelIfAsked(String line) {
        JSONObject request;
        try {
            request = new JSONObject(line);
        } catch (JSONException error) {
            return false; // The worker answers it.
        }
        if (!(this instanceof Cancels) || !"cancel".equals(request.optString("op"))) {
            return false;
        }
        Object id = requestId;
        if (id != null && id.equals(request.opt("id"))) {
            cancelId = id;
            try {
                ((Cancels) this).cancel();
            } catch (Throwable error) {
                Log.e(TAG, "The cancel failed", error);
                send(object("event", "error", "message", "cancel threw " + describe(error)));
            }
        }
        return true;
    }

    private JSONObject answer(Map<String, Operation> operations, String line) {
        requestId = null;
        try {
            JSONObject request = new JSONObject(line);
            requestId = request.opt("id");
            Operation operation = operations.get(request.getString("op"));
            if (operation == null) {
                throw new Failure("there is no operation " + request.getString("op"), 0);
            }
            return operation.answer(request).put("event", "done");
        } catch (Throwable error) { // Errors too: R8 and the linker fail with those.
            Integer code = error instanceof Failure ? ((Failure) error).code : null;
            boolean asked = cancelId != null && cancelId.equals(requestId);
            if (asked && error instanceof Exception && (code == null || code == 0)) {
                return object("event", "error", "message", describe(error), "cancelled", true);
            }
            Log.e(TAG, "A request failed", error);
            return object("event", "error", "message", describe(error), "code", code);
        }
    }

    private Map<String, Operation> operations() {
        Map<String, Operation> all = new LinkedHashMap<>();
        all.put("download", request -> {
            download();
            return object();
        });
        all.put("generate", request -> object("file", save(image(request))));
        if (this instanceof TakesOptions) {
            all.put("put_input", this::putInput);
        }
        if (this instanceof Traces) {
            all.put("trace", this::trace);
        }
        if (this instanceof CompilesOps) {
            CompilesOps compiler = (CompilesOps) this;
            all.put("count_ops", request -> object("count",
                    compiler.countOps(new Tier(request), request.getString("graph"))));
            all.put("compile_ops", request -> object("code", compiler.compileOps(new Tier(request),
                    request.getString("graph"), request.getInt("first"), request.getInt("last"))));
        }
        if (this instanceof ListsAssets) {
            all.put("list_assets", request -> object("assets",
                    list(((ListsAssets) this).modelFolder(), "", new JSONArray())));
            all.put("read_asset", request -> object("file", copyOut(request.getString("path"))));
        }
        if (this instanceof ListsSteps) {
            all.put("list_steps", request -> object("steps",
                    new JSONArray(((ListsSteps) this).listSteps(new Tier(request)))));
        }
        if (this instanceof ChecksItself) {
            all.put("self_check", request -> object("graphs",
                    new JSONObject(((ChecksItself) this).selfCheck(new Tier(request)))));
        }
        if (this instanceof ReadsNotice) {
            all.put("read_notice", request -> {
                String notice = ((ReadsNotice) this).readNotice();
                return object("notice", notice == null ? "" : notice);
            });
        }
        if (this instanceof SetsSources) {
            all.put("set_sources", request -> {
                ((SetsSources) this).setSources(strings(request.getJSONArray("urls")));
                return object();
            });
        }
        if (this instanceof ClearsCache) {
            all.put("clear_cache", request -> {
                ((ClearsCache) this).clearCache();
                return object();
            });
        }
        return all;
    }

    private byte[] image(JSONObject request) throws Exception {
        Tier tier = new Tier(request);
        String prompt = request.getString("prompt");
        long seed = request.getLong("seed");
        int steps = request.getInt("steps");
        if (!request.has("options")) {
            return generate(tier, prompt, seed, steps);
        }
        try {
            Map<String, File> inputs = new LinkedHashMap<>();
            JSONArray listed = request.getJSONArray("inputs");
            for (int index = 0; index < listed.length(); index++) {
                JSONObject input = listed.getJSONObject(index);
                inputs.put(input.getString("name"), inputFile(input));
            }
            return ((TakesOptions) this).generate(
                    tier, prompt, seed, steps, request.getJSONObject("options"), inputs);
        } finally {
            delete(inputFolder());
        }
    }

    /** Inputs come through the socket, since an app often cannot read what the shell wrote. */
    private JSONObject putInput(JSONObject request) throws Exception {
        inputFolder().mkdirs();
        boolean append = request.getLong("offset") > 0;
        try (OutputStream out = new FileOutputStream(inputFile(request), append)) {
            out.write(Base64.decode(request.getString("data"), Base64.DEFAULT));
        }
        return object();
    }

    private File inputFolder() {
        return new File(getTargetContext().getCacheDir(), "farm-inputs");
    }

    private File inputFile(JSONObject input) throws JSONException {
        return new File(inputFolder(), new File(input.getString("file")).getName());
    }

    private JSONObject trace(JSONObject request) throws Exception {
        File folder = outgoing("");
        folder.mkdirs();
        JSONArray tensors = new JSONArray();
        synchronized (tracing) {
            traceFolder = folder;
            traced = tensors;
            traceError = null;
        }
        try {
            byte[] image;
            try {
                ((Traces) this).setTracing(true);
                image = image(request);
            } finally {
                synchronized (tracing) {
                    traceFolder = null;
                }
                ((Traces) this).setTracing(false);
            }
            if (traceError != null) {
                throw traceError;
            }
            try (OutputStream out = new FileOutputStream(new File(folder, "trace.json"))) {
                String index = object("format", 1, "tensors", tensors).toString();
                out.write(index.getBytes(StandardCharsets.UTF_8));
            }
            return object("file", save(image), "folder", folder.getAbsolutePath());
        } catch (Throwable error) {
            delete(folder);
            throw error;
        }
    }

    private String copyOut(String path) throws Exception {
        File source = new File(path);
        if (!source.isAbsolute()) {
            source = new File(((ListsAssets) this).modelFolder(), path);
        }
        File copy = outgoing(".copy");
        byte[] buffer = new byte[1 << 20];
        try (InputStream in = new FileInputStream(source);
                OutputStream out = new FileOutputStream(copy)) {
            for (int count = in.read(buffer); count >= 0; count = in.read(buffer)) {
                out.write(buffer, 0, count);
            }
        } catch (IOException error) {
            delete(copy);
            throw error;
        }
        return copy.getAbsolutePath();
    }

    /** A new name in the app's external folder, which the shell can read for any build. */
    private File outgoing(String suffix) throws Failure {
        File folder = getTargetContext().getExternalFilesDir("farm");
        if (folder == null) {
            throw new Failure("storage is not mounted", 0);
        }
        return new File(folder, UUID.randomUUID() + suffix);
    }

    private static void delete(File file) {
        File[] children = file.listFiles();
        for (File child : children == null ? new File[0] : children) {
            delete(child);
        }
        file.delete();
    }

    private String save(byte[] image) throws Exception {
        if (image == null) {
            throw new Failure("no image was made", 0);
        }
        File file = outgoing(".png");
        try (OutputStream out = new FileOutputStream(file)) {
            out.write(image);
        }
        return file.getAbsolutePath();
    }

    private JSONArray list(File folder, String prefix, JSONArray assets) throws Exception {
        File[] files = folder.exists() ? folder.listFiles() : new File[0];
        if (files == null) {
            throw new IOException("cannot list " + folder);
        }
        Arrays.sort(files);
        for (File file : files) {
            String path = prefix + file.getName();
            if (file.isDirectory()) {
                list(file, path + "/", assets);
            } else {
                assets.put(object("path", path, "bytes", file.length(), "sha256", sha256(file)));
            }
        }
        return assets;
    }

    private String sha256(File file) throws Exception {
        MessageDigest digest = MessageDigest.getInstance("SHA-256");
        byte[] buffer = new byte[1 << 20];
        try (InputStream in = new FileInputStream(file)) {
            for (int count = in.read(buffer); count >= 0; count = in.read(buffer)) {
                if (cancelled) {
                    throw new InterruptedException();
                }
                digest.update(buffer, 0, count);
            }
        }
        return String.format("%064x", new BigInteger(1, digest.digest()));
    }

    /** Events from before the farm connected, as in Application.onCreate, follow the hello. */
    private void send(JSONObject message) {
        synchronized (sending) {
            if (farm == null) {
                early.add(message);
                return;
            }
            try {
                String line = message.putOpt("id", requestId) + "\n";
                farm.write(line.getBytes(StandardCharsets.UTF_8));
            } catch (IOException | JSONException error) {
                Log.w(TAG, "Not sent: " + error); // The reader sees the same close, and cancels.
            }
        }
    }

    /** From keys and values in turn. A null value is left out. */
    private static JSONObject object(Object... pairs) {
        JSONObject object = new JSONObject();
        try {
            for (int index = 0; index < pairs.length; index += 2) {
                object.putOpt((String) pairs[index], pairs[index + 1]);
            }
        } catch (JSONException error) {
            throw new IllegalArgumentException(error);
        }
        return object;
    }

    private static List<String> strings(JSONArray array) throws JSONException {
        List<String> strings = new ArrayList<>();
        for (int index = 0; index < array.length(); index++) {
            strings.add(array.getString(index));
        }
        return strings;
    }

    private static String describe(Throwable error) {
        return error instanceof Failure ? error.getMessage() : error.toString();
    }
}
