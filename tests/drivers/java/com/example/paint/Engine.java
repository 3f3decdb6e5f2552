package com.example.paint;

import android.content.Context;
import java.io.File;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiConsumer;

/** The app that the sample adapter in docs/instrument.md is written for. */
public final class Engine {
    private static Engine only;
    private final File folder;

    private Engine(Context context) {
        folder = new File(context.getFilesDir(), "model");
    }

    public static synchronized Engine get(Context context) {
        only = only == null ? new Engine(context) : only;
        return only;
    }

    public File modelDir() {
        return folder;
    }

    public void downloadModel(BiConsumer<Long, Long> progress) throws Exception {
        new File(folder, "tables").mkdirs();
        Files.write(new File(folder, "tables/steps_6.bin").toPath(), new byte[3 << 20]);
        // Its hash begins with a zero.
        Files.write(new File(folder, "vae.bin").toPath(), "39".getBytes(StandardCharsets.UTF_8));
        for (long done = 1; done <= 100_000; done++) {
            progress.accept(done, 100_000L);
        }
    }

    public List<Integer> stepChoices(int width, int height) {
        return Arrays.asList(6, width, height);
    }

    public interface Listener {
        void tensor(String name, int step, String graph, boolean input, int[] shape, float[] values);
    }

    private Listener listener;
    private volatile boolean stopped;

    public void setListener(Listener listener) {
        this.listener = listener;
    }

    public void stop() {
        stopped = true;
    }

    public int opCount(String graph) {
        return 3800;
    }

    public int compilePart(String graph, int first, int last) {
        return first <= 45 && 45 <= last ? 6 : 0;
    }

    public byte[] inpaint(String prompt, long seed, int steps, double guidance, File mask)
            throws Exception {
        String held = mask == null ? "" : mask.getName() + Arrays.hashCode(Files.readAllBytes(mask.toPath()));
        return (guidance + "|" + held).getBytes(StandardCharsets.UTF_8);
    }

    public byte[] paint(String prompt, long seed, int steps, int width, int height,
            BiConsumer<Integer, Integer> progress) {
        stopped = false;
        for (int step = 1; step <= steps; step++) {
            progress.accept(step, steps);
            while (prompt.equals("slow") && !stopped) {
                java.util.concurrent.locks.LockSupport.parkNanos(1_000_000);
            }
            if (stopped) {
                throw new java.util.concurrent.CancellationException();
            }
            if (listener != null) {
                listener.tensor("latent", step - 1, "dit0", false, new int[] {1, 2}, new float[] {step, -0.5f});
            }
        }
        String asked = prompt + "|" + seed + "|" + steps + "|" + width + "x" + height;
        return asked.getBytes(StandardCharsets.UTF_8);
    }
}
