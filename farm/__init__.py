"""A pytest device farm for apps that generate images on a phone."""
