package com.example.paint;

import dev.dimensityfarm.FarmInstrumentation;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** An adapter with the operations that the sample lacks, whose prompts choose how it behaves. */
public class Thorough extends FarmInstrumentation
        implements FarmInstrumentation.ChecksItself, FarmInstrumentation.ReadsNotice,
                FarmInstrumentation.SetsSources, FarmInstrumentation.ClearsCache,
                FarmInstrumentation.Traces {
    private String notice;

    public Thorough() {
        library("libneuronusdk_adapter.9.mtk.so", "9.2.0", Arrays.asList("mtk-dsp", "mtk-mdla"));
    }

    @Override
    protected void download() throws InterruptedException {
        progress(0, 1);
        try {
            Thread.sleep(60_000);
        } finally {
            System.err.println("cancelled " + isCancelled());
        }
    }

    @Override
    protected byte[] generate(Tier tier, String prompt, long seed, int steps) throws Failure {
        switch (prompt) {
            case "rc":
                graph("vae", true, 6, null, null);
                throw new Failure("the VAE\ndid not compile", 6);
            case "link":
                throw new NoSuchMethodError("paint");
            case "null":
                return null;
            default:
                java.nio.ByteBuffer table = java.nio.ByteBuffer.wrap(new byte[] {9, 2, 6});
                table.get();
                tensor("table", -1, null, Role.INPUT, "int8", new int[] {2}, table, 0.5, 2);
                IntStream.range(0, 500).parallel().forEach(n -> phase("part " + n, 0.5));
                phase("total", Double.NaN);
                graph("dit0", false, 0, "compiled/dit0.bin", "mtk-mdla");
                return new byte[] {1};
        }
    }

    @Override
    public Map<String, Boolean> selfCheck(Tier tier) {
        return Collections.singletonMap(tier.name + " " + tier.precision, true);
    }

    @Override
    public void setTracing(boolean on) {}

    @Override
    public String readNotice() {
        return notice;
    }

    @Override
    public void setSources(List<String> urls) {
        notice = String.join(" ", urls);
    }

    @Override
    public void clearCache() {
        notice = null;
    }
}
