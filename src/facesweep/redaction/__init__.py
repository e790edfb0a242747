"""Covering faces in photos and video."""
