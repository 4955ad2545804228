"""Trains every part of SwanSphere, on generated scenes or on a folder of recordings."""
