# This line turns the farm on for the project, and names its matrix.
FARM_MATRIX = "device_matrix.yaml"

# Your own fixtures go here.
