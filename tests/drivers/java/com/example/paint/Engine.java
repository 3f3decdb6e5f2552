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
    private final File folder;

    private Engine(Context context) {
        folder = new File(context.getFilesDir(), "model");
    }

    public static Engine get(Context context) {
        return new Engine(context);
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

    public byte[] paint(String prompt, long seed, int steps, int width, int height,
            BiConsumer<Integer, Integer> progress) {
        for (int step = 1; step <= steps; step++) {
            progress.accept(step, steps);
        }
        String asked = prompt + "|" + seed + "|" + steps + "|" + width + "x" + height;
        return asked.getBytes(StandardCharsets.UTF_8);
    }
}
