"""The device matrix: typed settings, the chip catalogue and the cells."""
