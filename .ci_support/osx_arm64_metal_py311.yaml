# Rendered by `jaxforge render`. To change it, edit jaxforge.toml.
accelerator:
  - metal
jax_version:
  - 0.5.0
python:
  - 3.11.* *_cpython
target_platform:
  - osx-arm64
