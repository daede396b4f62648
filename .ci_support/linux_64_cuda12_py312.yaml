# Rendered by `jaxforge render`. To change it, edit jaxforge.toml.
accelerator:
  - cuda12
jax_version:
  - 0.12.1
python:
  - 3.12.* *_cpython
target_platform:
  - linux-64
