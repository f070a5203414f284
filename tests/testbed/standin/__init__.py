"""A stand-in for KubeRay v1.7.0's operator: what raywarden meets of it, unfriendly parts too."""
