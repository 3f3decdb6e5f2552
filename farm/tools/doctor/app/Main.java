package dev.dimensityfarm.rehearsal;

import android.app.Activity;
import android.content.ContentResolver;
import android.content.ContentValues;
import android.graphics.Bitmap;
import android.net.Uri;
import android.os.Bundle;
import android.provider.MediaStore;
import android.util.Log;
import android.view.Gravity;
import android.view.View;
import android.widget.Button;
import android.widget.EditText;
import android.widget.LinearLayout;
import android.widget.SeekBar;
import android.widget.TextView;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;

/**
 * A field, a slider and a button. The button downloads the table from the address in the field.
 * After that it draws the request in the field, and saves the picture.
 *
 * <p>There are no lambdas: dx cannot turn them into what Android runs.
 */
public final class Main extends Activity
    implements View.OnClickListener, SeekBar.OnSeekBarChangeListener {
  private static final String TAG = "dimensity-farm";
  private static final int FEWEST_STEPS = 3;
  private static final int MOST_STEPS = 5;

  private EditText field;
  private TextView steps;
  private SeekBar slider;
  private Button button;
  private TextView status;

  @Override
  protected void onCreate(Bundle saved) {
    super.onCreate(saved);
    field = new EditText(this);
    field.setHint("Request");
    field.setSingleLine();
    steps = new TextView(this);
    slider = new SeekBar(this);
    slider.setMax(MOST_STEPS - FEWEST_STEPS);
    slider.setOnSeekBarChangeListener(this);
    button = new Button(this);
    button.setAllCaps(false);
    button.setOnClickListener(this);
    status = new TextView(this);

    // In the middle, away from the system's bars and from the edges' back gesture.
    LinearLayout column = new LinearLayout(this);
    column.setOrientation(LinearLayout.VERTICAL);
    column.setGravity(Gravity.CENTER_VERTICAL);
    int gap = Math.round(12 * getResources().getDisplayMetrics().density);
    column.setPadding(4 * gap, 0, 4 * gap, 0);
    for (View view : new View[] {field, steps, slider, button, status}) {
      column.addView(view, LinearLayout.LayoutParams.MATCH_PARENT, 4 * gap);
    }
    setContentView(column);
    onProgressChanged(slider, 0, false);
    show("Ready");
    Log.v(TAG, "rehearsal: the app started");
  }

  @Override
  public void onClick(View view) {
    final String text = field.getText().toString();
    final int count = FEWEST_STEPS + slider.getProgress();
    if (text.isEmpty()) {
      show("Fill in the field first");
      return;
    }
    status.setText("Working");
    button.setEnabled(false);
    new Thread() {
      @Override
      public void run() {
        show(work(text, count));
      }
    }.start();
  }

  private String work(String text, int count) {
    try {
      if (!table().exists()) {
        Table.download(text, table());
        return "Downloaded";
      }
      save(new Painter(Table.read(table()), text).draw(count));
      return "Saved";
    } catch (IOException | RuntimeException error) {
      Log.e(TAG, "rehearsal: the app failed", error);
      return "Failed: " + error;
    }
  }

  private void show(final String message) {
    runOnUiThread(
        new Runnable() {
          @Override
          public void run() {
            status.setText(message);
            button.setText(table().exists() ? "Generate" : "Download");
            button.setEnabled(true);
          }
        });
  }

  private File table() {
    return new File(getExternalFilesDir(null), "model/table.bin");
  }

  /** The columns are named as text, since the android.jar that we build with predates two. */
  private void save(int[] pixels) throws IOException {
    ContentValues values = new ContentValues();
    values.put("_display_name", System.currentTimeMillis() + ".png");
    values.put("mime_type", "image/png");
    values.put("relative_path", "Pictures/dimensity-farm-rehearsal");
    values.put("is_pending", 1);
    ContentResolver resolver = getContentResolver();
    Uri uri = resolver.insert(MediaStore.Images.Media.EXTERNAL_CONTENT_URI, values);
    if (uri == null) {
      throw new IOException("MediaStore refused a new picture");
    }
    Bitmap bitmap = Bitmap.createBitmap(pixels, Painter.SIDE, Painter.SIDE, Bitmap.Config.ARGB_8888);
    try (OutputStream out = resolver.openOutputStream(uri)) {
      if (!bitmap.compress(Bitmap.CompressFormat.PNG, 100, out)) {
        throw new IOException("the picture could not be written");
      }
    }
    values.clear();
    values.put("is_pending", 0);
    resolver.update(uri, values, null, null);
  }

  @Override
  public void onProgressChanged(SeekBar bar, int position, boolean byUser) {
    steps.setText("Steps: " + (FEWEST_STEPS + position));
  }

  @Override
  public void onStartTrackingTouch(SeekBar bar) {}

  @Override
  public void onStopTrackingTouch(SeekBar bar) {}
}
