"""Programs that run under the inspected Python: 3.9 or newer, and nothing of jaxforge."""
