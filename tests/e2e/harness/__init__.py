"""What the end-to-end tests and the demo are made of. tests/e2e/README.md is the guide."""
