"""Pretrained text and image models: finding them, running them and caching their features."""
