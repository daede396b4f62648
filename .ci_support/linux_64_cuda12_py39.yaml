# Rendered by `jaxforge render`. To change it, edit jaxforge.toml.
accelerator:
  - cuda12
jax_version:
  - 0.4.30
python:
  - 3.9.* *_cpython
target_platform:
  - linux-64
