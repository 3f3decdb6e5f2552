"""Ways to make an app download its model and generate an image."""
