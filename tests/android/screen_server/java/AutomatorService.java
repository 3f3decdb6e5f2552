package com.wetest.uia2.stub;

public interface AutomatorService {
    String getText(String text);

    int calls();
}
