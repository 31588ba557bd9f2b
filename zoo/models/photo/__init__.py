"""Classifiers of ordinary photos, on pretrained backbones."""
