"""Generated builds, broken and healthy, each run through the real farm and judged by an oracle.

cases     what is generated: set-ups, faults and an app's harmless habits
model     the stand-in's files and pictures
engine    the stand-in app, which acts out a case and records what it really did
fronts    its four ways in, on a virtual phone
project   its builds, and the matrix: what `farm init` writes, filled in
runner    runs cases, each as a real pytest run and a real approval
oracle    what the verdict must be. It imports nothing from the farm
"""
