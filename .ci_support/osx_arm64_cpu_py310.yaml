# Rendered by `jaxforge render`. To change it, edit jaxforge.toml.
accelerator:
  - cpu
jax_version:
  - 0.6.2
python:
  - 3.10.* *_cpython
target_platform:
  - osx-arm64
