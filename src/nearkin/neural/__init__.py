"""Pretrained networks, another way from texts and images to vectors. Needs the extra `neural`."""
