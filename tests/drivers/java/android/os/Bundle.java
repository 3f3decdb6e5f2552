package android.os;

public final class Bundle {
    private final java.util.Map<String, String> values = new java.util.TreeMap<>();

    public void putString(String key, String value) {
        values.put(key, value);
    }

    public String getString(String key) {
        return values.get(key);
    }

    public String getString(String key, String otherwise) {
        return values.getOrDefault(key, otherwise);
    }

    public boolean isEmpty() {
        return values.isEmpty();
    }

    /** Not Android's. */
    public void print(String label) {
        values.forEach((key, value) -> System.out.println(label + ": " + key + "=" + value));
    }
}
