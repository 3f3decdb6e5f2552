package com.wetest.uia2.stub;

/** Stands for the part that needs Android. */
public class AutomatorServiceImpl implements AutomatorService {
    private int calls;

    public AutomatorServiceImpl() {
        if (System.getenv("TAKEN") != null) {
            throw new IllegalStateException("UiAutomationService already registered!");
        }
    }

    public String getText(String text) {
        calls++;
        if (text.isEmpty()) {
            throw new IllegalStateException("UiAutomation not connected");
        }
        return text;
    }

    public int calls() {
        return calls;
    }
}
