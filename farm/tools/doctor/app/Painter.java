package dev.dimensityfarm.rehearsal;

import java.nio.charset.StandardCharsets;
import java.util.zip.CRC32;

/**
 * Hills under a sky. The request chooses shapes and colours, and each step adds finer detail.
 * It uses only whole numbers, so every phone draws the same pixels.
 */
public final class Painter {
  public static final int SIDE = 128;
  private static final int[][] COLOURS = {
    {150, 185, 220}, {105, 125, 150}, {85, 125, 80}, {70, 75, 45}
  };

  private final byte[] table;
  private final int key;

  public Painter(byte[] table, String request) {
    CRC32 sum = new CRC32();
    sum.update(request.getBytes(StandardCharsets.UTF_8));
    this.table = table;
    this.key = (int) (sum.getValue() % Table.BYTES);
  }

  /** Opaque ARGB pixels, row by row. */
  public int[] draw(int steps) {
    int[] pixels = new int[SIDE * SIDE];
    for (int at = 0; at < pixels.length; at++) {
      int x = at % SIDE;
      int y = at / SIDE;
      int layer = 0;
      for (int hill = 1; hill < COLOURS.length; hill++) {
        int top = 10 + 27 * hill + (noise(hill, 48, x, 0) >> 2) + (noise(hill, 12, x, 0) >> 4);
        layer = y > top ? hill : layer;
      }
      int light = 0;
      for (int step = 0; step < steps; step++) {
        light += noise(8 * layer + step, 48 >> step, x + y / 3, 2 * y) >> (2 + step * 3 / 4);
      }
      int pixel = 0xff;
      for (int channel = 0; channel < 3; channel++) {
        int value = COLOURS[layer][channel] + (entry(layer, channel, 99) >> 2) + light;
        pixel = pixel << 8 | Math.max(0, Math.min(255, value));
      }
      pixels[at] = pixel;
    }
    return pixels;
  }

  /** From -128 to 127, changing smoothly over squares of this side. */
  private int noise(int kind, int side, int x, int y) {
    int sum = 0;
    for (int right = 0; right < 2; right++) {
      for (int down = 0; down < 2; down++) {
        int across = right == 1 ? x % side : side - x % side;
        int along = down == 1 ? y % side : side - y % side;
        sum += across * along * (entry(kind, x / side + right, y / side + down) + 128);
      }
    }
    return sum / (side * side) - 128;
  }

  private int entry(int kind, int x, int y) {
    return table[(key + 997 * kind + x + 61 * y) % Table.BYTES];
  }
}
