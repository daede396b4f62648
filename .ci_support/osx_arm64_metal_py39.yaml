# Rendered by `jaxforge render`. To change it, edit jaxforge.toml.
accelerator:
  - metal
jax_version:
  - 0.4.26
python:
  - 3.9.* *_cpython
target_platform:
  - osx-arm64
