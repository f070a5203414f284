"""Fakes of what surrounds raywarden, for the tests of faults and of scale."""
