package com.genymobile.scrcpy;

public class Workarounds {
    public static void apply(boolean audio, boolean camera) {}
}
