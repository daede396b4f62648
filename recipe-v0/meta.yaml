# Rendered by `jaxforge render`. To change it, edit jaxforge.toml.
{% set python_minor = (python | default("3.0")).split(".")[:2] | join(".") %}
{% set py = "py" ~ python_minor | replace(".", "") %}
{% set python_next = py[2] ~ "." ~ ((py[3:] | int) + 1) %}
{# conda-build passes on only the variant keys that it sees in use. #}
{% set accelerator = accelerator %}
{% set jax_version = jax_version %}
{% set jaxlib_build = jaxlib_build %}

{% set jaxlib_core_build = {
  "linux-64 py39 0.4.30": "hdfd6e92219_1",
  "linux-64 py310 0.6.2": "h1102ecd275_1",
  "linux-64 py311 0.10.2": "h801cb66b3c_1",
  "linux-64 py312 0.12.1": "h15bd4d654e_1",
  "osx-arm64 py39 0.4.30": "h551a87fa7b_1",
  "osx-arm64 py310 0.6.2": "h3b7e4a079f_1",
  "osx-arm64 py311 0.10.2": "h7bb434bbcb_1",
  "osx-arm64 py312 0.12.1": "hf5f1a47062_1",
  "osx-arm64 py39 0.4.26": "he7d0ba4991_1",
  "osx-arm64 py310 0.5.0": "h12991c53e9_1",
  "osx-arm64 py311 0.5.0": "ha5dc14ba96_1",
  "osx-arm64 py312 0.5.0": "h61cb710d48_1",
}[target_platform ~ " " ~ py ~ " " ~ jax_version] | default("h0_0") %}
{% set jax_cuda12_pjrt_build = {
  "linux-64 py39 0.4.30": "hf475eaa427_1",
  "linux-64 py310 0.6.2": "hfaf68cb70f_1",
  "linux-64 py311 0.10.2": "h6a319309f3_1",
  "linux-64 py312 0.12.1": "h9398c04fc0_1",
}[target_platform ~ " " ~ py ~ " " ~ jax_version] | default("h0_0") %}
{% set jaxlib_cpu_build = {
  "linux-64 py39 0.4.30": "hf23a28cc64_1001",
  "linux-64 py310 0.6.2": "h7290102998_1001",
  "linux-64 py311 0.10.2": "h2aef14f3e7_1001",
  "linux-64 py312 0.12.1": "h487c5c8e99_1001",
  "osx-arm64 py39 0.4.30": "h2bc56c721c_1001",
  "osx-arm64 py310 0.6.2": "h0b8ca03b3d_1001",
  "osx-arm64 py311 0.10.2": "h18c7f2e086_1001",
  "osx-arm64 py312 0.12.1": "hb4640dd2f3_1001",
  "osx-arm64 py39 0.4.26": "h007c477a83_1001",
  "osx-arm64 py310 0.5.0": "h73083a071d_1001",
  "osx-arm64 py311 0.5.0": "hc967b87a37_1001",
  "osx-arm64 py312 0.5.0": "h20412b7823_1001",
}[target_platform ~ " " ~ py ~ " " ~ jax_version] | default("h0_0") %}
{% set jax_cuda12_plugin_build = {
  "linux-64 py39 0.4.30": "ha127ae98af_1",
  "linux-64 py310 0.6.2": "h30e72dac17_1",
  "linux-64 py311 0.10.2": "he30221a763_1",
  "linux-64 py312 0.12.1": "h9f934143a0_1",
}[target_platform ~ " " ~ py ~ " " ~ jax_version] | default("h0_0") %}
{% set jaxlib_cuda12_build = {
  "linux-64 py39 0.4.30": "h399f9494c8_2001",
  "linux-64 py310 0.6.2": "he7a3a934bd_2001",
  "linux-64 py311 0.10.2": "h6c86deb401_2001",
  "linux-64 py312 0.12.1": "h7540da7c6c_2001",
}[target_platform ~ " " ~ py ~ " " ~ jax_version] | default("h0_0") %}
{% set jaxlib_cuda12_nodriver_build = {
  "linux-64 py39 0.4.30": "he643af63e8_1",
  "linux-64 py310 0.6.2": "h1e777e588d_1",
  "linux-64 py311 0.10.2": "h17fcec2bac_1",
  "linux-64 py312 0.12.1": "h753deee5e1_1",
}[target_platform ~ " " ~ py ~ " " ~ jax_version] | default("h0_0") %}
{% set jax_build = {
  "linux-64 py39 0.4.30": "h0deeda0908_1",
  "linux-64 py310 0.6.2": "hbc1ee57d01_1",
  "linux-64 py311 0.10.2": "h17fb1ac737_1",
  "linux-64 py312 0.12.1": "h8c3cf48f1b_1",
  "osx-arm64 py39 0.4.30": "h2c16867b5b_1",
  "osx-arm64 py310 0.6.2": "hfd54bf5ff9_1",
  "osx-arm64 py311 0.10.2": "h9693343892_1",
  "osx-arm64 py312 0.12.1": "h149e935e6e_1",
  "osx-arm64 py39 0.4.26": "h29f769619f_1",
  "osx-arm64 py310 0.5.0": "h3a54c5d479_1",
  "osx-arm64 py311 0.5.0": "h032202ae4f_1",
  "osx-arm64 py312 0.5.0": "h5b1055706d_1",
}[target_platform ~ " " ~ py ~ " " ~ jax_version] | default("h0_0") %}
{% set jax_cuda12_build = {
  "linux-64 py39 0.4.30": "h8cf6933565_1",
  "linux-64 py310 0.6.2": "hcf5a794fcf_1",
  "linux-64 py311 0.10.2": "h8be251d3e5_1",
  "linux-64 py312 0.12.1": "ha5453dc885_1",
}[target_platform ~ " " ~ py ~ " " ~ jax_version] | default("h0_0") %}
{% set jax_metal_version = {
  "0.4.26": "0.1.0",
  "0.5.0": "0.1.1",
}[jax_version] | default("0") %}
{% set jax_metal_build = {
  "osx-arm64 py39 0.4.26": "haf3ef589cd_1",
  "osx-arm64 py310 0.5.0": "hd64818059c_1",
  "osx-arm64 py311 0.5.0": "h0e75d0bec5_1",
  "osx-arm64 py312 0.5.0": "hd91188a5b1_1",
}[target_platform ~ " " ~ py ~ " " ~ jax_version] | default("h0_0") %}

package:
  name: jax-split
  version: "{{ jax_version }}"

# conda-build takes no hash for a path; `jaxforge fetch` has checked these.
source:
  - path: ../wheelhouse/jaxlib-0.4.30-cp39-cp39-manylinux2014_x86_64.whl  # [target_platform == "linux-64" and accelerator == "cpu" and py == 39 and jax_version == "0.4.30"]
  - path: ../wheelhouse/jax-0.4.30-py3-none-any.whl  # [target_platform == "linux-64" and accelerator == "cpu" and py == 39 and jax_version == "0.4.30"]
  - path: ../wheelhouse/jaxlib-0.6.2-cp310-cp310-manylinux2014_x86_64.whl  # [target_platform == "linux-64" and accelerator == "cpu" and py == 310 and jax_version == "0.6.2"]
  - path: ../wheelhouse/jax-0.6.2-py3-none-any.whl  # [target_platform == "linux-64" and accelerator == "cpu" and py == 310 and jax_version == "0.6.2"]
  - path: ../wheelhouse/jaxlib-0.10.2-cp311-cp311-manylinux_2_27_x86_64.whl  # [target_platform == "linux-64" and accelerator == "cpu" and py == 311 and jax_version == "0.10.2"]
  - path: ../wheelhouse/jax-0.10.2-py3-none-any.whl  # [target_platform == "linux-64" and accelerator == "cpu" and py == 311 and jax_version == "0.10.2"]
  - path: ../wheelhouse/jaxlib-0.12.1-cp312-cp312-manylinux_2_27_x86_64.whl  # [target_platform == "linux-64" and accelerator == "cpu" and py == 312 and jax_version == "0.12.1"]
  - path: ../wheelhouse/jax-0.12.1-py3-none-any.whl  # [target_platform == "linux-64" and accelerator == "cpu" and py == 312 and jax_version == "0.12.1"]
  - path: ../wheelhouse/jaxlib-0.4.30-cp39-cp39-manylinux2014_x86_64.whl  # [target_platform == "linux-64" and accelerator == "cuda12" and py == 39 and jax_version == "0.4.30"]
  - path: ../wheelhouse/jax_cuda12_pjrt-0.4.30-py3-none-manylinux2014_x86_64.whl  # [target_platform == "linux-64" and accelerator == "cuda12" and py == 39 and jax_version == "0.4.30"]
  - path: ../wheelhouse/jax_cuda12_plugin-0.4.30-cp39-cp39-manylinux2014_x86_64.whl  # [target_platform == "linux-64" and accelerator == "cuda12" and py == 39 and jax_version == "0.4.30"]
  - path: ../wheelhouse/jax-0.4.30-py3-none-any.whl  # [target_platform == "linux-64" and accelerator == "cuda12" and py == 39 and jax_version == "0.4.30"]
  - path: ../wheelhouse/jaxlib-0.6.2-cp310-cp310-manylinux2014_x86_64.whl  # [target_platform == "linux-64" and accelerator == "cuda12" and py == 310 and jax_version == "0.6.2"]
  - path: ../wheelhouse/jax_cuda12_pjrt-0.6.2-py3-none-manylinux2014_x86_64.whl  # [target_platform == "linux-64" and accelerator == "cuda12" and py == 310 and jax_version == "0.6.2"]
  - path: ../wheelhouse/jax_cuda12_plugin-0.6.2-cp310-cp310-manylinux2014_x86_64.whl  # [target_platform == "linux-64" and accelerator == "cuda12" and py == 310 and jax_version == "0.6.2"]
  - path: ../wheelhouse/jax-0.6.2-py3-none-any.whl  # [target_platform == "linux-64" and accelerator == "cuda12" and py == 310 and jax_version == "0.6.2"]
  - path: ../wheelhouse/jaxlib-0.10.2-cp311-cp311-manylinux_2_27_x86_64.whl  # [target_platform == "linux-64" and accelerator == "cuda12" and py == 311 and jax_version == "0.10.2"]
  - path: ../wheelhouse/jax_cuda12_pjrt-0.10.2-py3-none-manylinux_2_27_x86_64.whl  # [target_platform == "linux-64" and accelerator == "cuda12" and py == 311 and jax_version == "0.10.2"]
  - path: ../wheelhouse/jax_cuda12_plugin-0.10.2-cp311-cp311-manylinux_2_27_x86_64.whl  # [target_platform == "linux-64" and accelerator == "cuda12" and py == 311 and jax_version == "0.10.2"]
  - path: ../wheelhouse/jax-0.10.2-py3-none-any.whl  # [target_platform == "linux-64" and accelerator == "cuda12" and py == 311 and jax_version == "0.10.2"]
  - path: ../wheelhouse/jaxlib-0.12.1-cp312-cp312-manylinux_2_27_x86_64.whl  # [target_platform == "linux-64" and accelerator == "cuda12" and py == 312 and jax_version == "0.12.1"]
  - path: ../wheelhouse/jax_cuda12_pjrt-0.12.1-py3-none-manylinux_2_27_x86_64.whl  # [target_platform == "linux-64" and accelerator == "cuda12" and py == 312 and jax_version == "0.12.1"]
  - path: ../wheelhouse/jax_cuda12_plugin-0.12.1-cp312-cp312-manylinux_2_27_x86_64.whl  # [target_platform == "linux-64" and accelerator == "cuda12" and py == 312 and jax_version == "0.12.1"]
  - path: ../wheelhouse/jax-0.12.1-py3-none-any.whl  # [target_platform == "linux-64" and accelerator == "cuda12" and py == 312 and jax_version == "0.12.1"]
  - path: ../wheelhouse/jaxlib-0.4.30-cp39-cp39-macosx_11_0_arm64.whl  # [target_platform == "osx-arm64" and py == 39 and jax_version == "0.4.30"]
  - path: ../wheelhouse/jax-0.4.30-py3-none-any.whl  # [target_platform == "osx-arm64" and py == 39 and jax_version == "0.4.30"]
  - path: ../wheelhouse/jaxlib-0.6.2-cp310-cp310-macosx_11_0_arm64.whl  # [target_platform == "osx-arm64" and py == 310 and jax_version == "0.6.2"]
  - path: ../wheelhouse/jax-0.6.2-py3-none-any.whl  # [target_platform == "osx-arm64" and py == 310 and jax_version == "0.6.2"]
  - path: ../wheelhouse/jaxlib-0.10.2-cp311-cp311-macosx_11_0_arm64.whl  # [target_platform == "osx-arm64" and py == 311 and jax_version == "0.10.2"]
  - path: ../wheelhouse/jax-0.10.2-py3-none-any.whl  # [target_platform == "osx-arm64" and py == 311 and jax_version == "0.10.2"]
  - path: ../wheelhouse/jaxlib-0.12.1-cp312-cp312-macosx_11_0_arm64.whl  # [target_platform == "osx-arm64" and py == 312 and jax_version == "0.12.1"]
  - path: ../wheelhouse/jax-0.12.1-py3-none-any.whl  # [target_platform == "osx-arm64" and py == 312 and jax_version == "0.12.1"]
  - path: ../wheelhouse/jaxlib-0.4.26-cp39-cp39-macosx_11_0_arm64.whl  # [target_platform == "osx-arm64" and py == 39 and jax_version == "0.4.26"]
  - path: ../wheelhouse/jax-0.4.26-py3-none-any.whl  # [target_platform == "osx-arm64" and py == 39 and jax_version == "0.4.26"]
  - path: ../wheelhouse/jax_metal-0.1.0-py3-none-macosx_11_0_arm64.whl  # [target_platform == "osx-arm64" and py == 39 and jax_version == "0.4.26"]
  - path: ../wheelhouse/jaxlib-0.5.0-cp310-cp310-macosx_11_0_arm64.whl  # [target_platform == "osx-arm64" and py == 310 and jax_version == "0.5.0"]
  - path: ../wheelhouse/jax-0.5.0-py3-none-any.whl  # [target_platform == "osx-arm64" and py == 310 and jax_version == "0.5.0"]
  - path: ../wheelhouse/jax_metal-0.1.1-py3-none-macosx_13_0_arm64.whl  # [target_platform == "osx-arm64" and py == 310 and jax_version == "0.5.0"]
  - path: ../wheelhouse/jaxlib-0.5.0-cp311-cp311-macosx_11_0_arm64.whl  # [target_platform == "osx-arm64" and py == 311 and jax_version == "0.5.0"]
  - path: ../wheelhouse/jax-0.5.0-py3-none-any.whl  # [target_platform == "osx-arm64" and py == 311 and jax_version == "0.5.0"]
  - path: ../wheelhouse/jax_metal-0.1.1-py3-none-macosx_13_0_arm64.whl  # [target_platform == "osx-arm64" and py == 311 and jax_version == "0.5.0"]
  - path: ../wheelhouse/jaxlib-0.5.0-cp312-cp312-macosx_11_0_arm64.whl  # [target_platform == "osx-arm64" and py == 312 and jax_version == "0.5.0"]
  - path: ../wheelhouse/jax-0.5.0-py3-none-any.whl  # [target_platform == "osx-arm64" and py == 312 and jax_version == "0.5.0"]
  - path: ../wheelhouse/jax_metal-0.1.1-py3-none-macosx_13_0_arm64.whl  # [target_platform == "osx-arm64" and py == 312 and jax_version == "0.5.0"]

build:
  number: 0

outputs:
  - name: jaxlib-core
    version: "{{ jax_version }}"
    build:
      skip: true  # [os.environ.get("JAXFORGE_OUTPUT", "jaxlib-core") != "jaxlib-core"]
      number: {{ jaxlib_core_build.split("_") | last }}
      string: {{ py }}_whl_{{ jaxlib_core_build }}
      merge_build_host: false
      binary_relocation: false
      detect_binary_files_with_prefix: false
      ignore_prefix_files: true
      skip_compile_pyc:
        - "*.py"
      script: |
        rm -rf licenses
        python "$RECIPE_DIR/staging.py" --prefix "$PREFIX" --site-packages "$SP_DIR" \
          --install jaxlib \
          --for-conda-build
    requirements:
      build:
        - python
      run:
        - python >={{ python_minor }},<{{ python_next }}.0a0
        - python_abi {{ python_minor }}.* *_cp{{ py[2:] }}
        - libgcc >=14  # [target_platform == "linux-64"]
        - libstdcxx >=14  # [target_platform == "linux-64"]
        - __osx >=11.0  # [target_platform == "osx-arm64"]
        - __glibc >=2.17  # [((target_platform == "linux-64" and jax_version == "0.4.30") or (target_platform == "linux-64" and jax_version == "0.6.2"))]
        - __glibc >=2.27  # [((target_platform == "linux-64" and jax_version == "0.10.2") or (target_platform == "linux-64" and jax_version == "0.12.1"))]
        - ml_dtypes >=0.2.0  # [jax_version in ("0.4.30", "0.4.26")]
        - numpy >=1.22  # [jax_version in ("0.4.30", "0.4.26")]
        - scipy >=1.9  # [jax_version in ("0.4.30", "0.4.26")]
        - ml_dtypes >=0.5.0  # [jax_version == "0.6.2"]
        - numpy >=1.26  # [jax_version == "0.6.2"]
        - scipy >=1.12  # [jax_version == "0.6.2"]
        - ml_dtypes >=0.5.0  # [jax_version in ("0.10.2", "0.12.1")]
        - numpy >=2.0  # [jax_version in ("0.10.2", "0.12.1")]
        - scipy >=1.14  # [jax_version in ("0.10.2", "0.12.1")]
        - ml_dtypes >=0.2.0  # [jax_version == "0.5.0"]
        - numpy >=1.25  # [jax_version == "0.5.0"]
        - scipy >=1.11.1  # [jax_version == "0.5.0"]
      run_constrained:
        - jaxlib =={{ jax_version }} *_whl_*
    test:
      imports:
        - jaxlib
        - jaxlib.xla_client
    about:
      home: https://github.com/jax-ml/jax
      summary: JAX's compiled runtime, with the CPU backend
      license: Apache-2.0
      license_file: licenses/

  - name: jax-cuda12-pjrt
    version: "{{ jax_version }}"
    build:
      skip: true  # [os.environ.get("JAXFORGE_OUTPUT", "jax-cuda12-pjrt") != "jax-cuda12-pjrt" or (accelerator in ("cpu", "metal"))]
      number: {{ jax_cuda12_pjrt_build.split("_") | last }}
      string: {{ py }}_whl_{{ jax_cuda12_pjrt_build }}
      merge_build_host: false
      binary_relocation: false
      detect_binary_files_with_prefix: false
      ignore_prefix_files: true
      skip_compile_pyc:
        - "*.py"
      script: |
        rm -rf licenses
        python "$RECIPE_DIR/staging.py" --prefix "$PREFIX" --site-packages "$SP_DIR" \
          --install jax-cuda12-pjrt \
          --licenses-from jaxlib \
          --rpath '$ORIGIN/../../../..' \
          --for-conda-build
    requirements:
      build:
        - python
        - patchelf 0.19.2.*
      run:
        - python >={{ python_minor }},<{{ python_next }}.0a0
        - python_abi {{ python_minor }}.* *_cp{{ py[2:] }}
        - libgcc >=14
        - libstdcxx >=14
        - cuda-version >=12.1,<13
        - __glibc >=2.17  # [jax_version in ("0.4.30", "0.6.2")]
        - __glibc >=2.27  # [jax_version in ("0.10.2", "0.12.1")]
      run_constrained:
        - jaxlib =={{ jax_version }} cuda12_*_whl_*
    test:
      commands:
        - ls $PREFIX/lib/python*/site-packages/jax_cuda12_pjrt-*.dist-info/RECORD
    about:
      home: https://github.com/jax-ml/jax
      summary: XLA's CUDA 12 backend, on conda's CUDA libraries
      license: Apache-2.0
      license_file: licenses/

  - name: jaxlib
    version: "{{ jax_version }}"
    build:
      skip: true  # [os.environ.get("JAXFORGE_OUTPUT", "jaxlib") != "jaxlib" or jaxlib_build == "jaxlib-cpu" and (accelerator == "cuda12") or jaxlib_build == "jaxlib-cuda12" and (accelerator in ("cpu", "metal")) or jaxlib_build == "jaxlib-cuda12-nodriver" and (accelerator in ("cpu", "metal"))]
      number: {{ jaxlib_cpu_build.split("_") | last }}  # [jaxlib_build == "jaxlib-cpu"]
      number: {{ jaxlib_cuda12_build.split("_") | last }}  # [jaxlib_build == "jaxlib-cuda12"]
      number: {{ jaxlib_cuda12_nodriver_build.split("_") | last }}  # [jaxlib_build == "jaxlib-cuda12-nodriver"]
      string: cpu_{{ py }}_whl_{{ jaxlib_cpu_build }}  # [jaxlib_build == "jaxlib-cpu"]
      string: cuda12_{{ py }}_whl_{{ jaxlib_cuda12_build }}  # [jaxlib_build == "jaxlib-cuda12"]
      string: cuda12_{{ py }}_whl_{{ jaxlib_cuda12_nodriver_build }}  # [jaxlib_build == "jaxlib-cuda12-nodriver"]
      merge_build_host: false
      binary_relocation: false
      detect_binary_files_with_prefix: false
      ignore_prefix_files: true
      skip_compile_pyc:
        - "*.py"
      script: |
        rm -rf licenses
        python "$RECIPE_DIR/staging.py" --prefix "$PREFIX" --site-packages "$SP_DIR" \
          --licenses-from jaxlib \
          --for-conda-build
    requirements:
      build:
        - python
      run:
        - jaxlib-core =={{ jax_version }} {{ py }}_whl_{{ jaxlib_core_build }}
        - python >={{ python_minor }},<{{ python_next }}.0a0
        - python_abi {{ python_minor }}.* *_cp{{ py[2:] }}
        - jax-cuda12-plugin =={{ jax_version }} {{ py }}_whl_{{ jax_cuda12_plugin_build }}  # [jaxlib_build == "jaxlib-cuda12"]
        - __cuda >=12  # [jaxlib_build == "jaxlib-cuda12"]
        - jax-cuda12-plugin =={{ jax_version }} {{ py }}_whl_{{ jax_cuda12_plugin_build }}  # [jaxlib_build == "jaxlib-cuda12-nodriver"]
      run_constrained:
        - __cuda >=12  # [jaxlib_build == "jaxlib-cuda12-nodriver"]
    test:
      imports:
        - jaxlib
        - jaxlib.xla_client
    about:
      home: https://github.com/jax-ml/jax
      summary: Selects the build of JAX's compiled runtime
      license: Apache-2.0
      license_file: licenses/

  - name: jax-cuda12-plugin
    version: "{{ jax_version }}"
    build:
      skip: true  # [os.environ.get("JAXFORGE_OUTPUT", "jax-cuda12-plugin") != "jax-cuda12-plugin" or (accelerator in ("cpu", "metal"))]
      number: {{ jax_cuda12_plugin_build.split("_") | last }}
      string: {{ py }}_whl_{{ jax_cuda12_plugin_build }}
      merge_build_host: false
      binary_relocation: false
      detect_binary_files_with_prefix: false
      ignore_prefix_files: true
      skip_compile_pyc:
        - "*.py"
      script: |
        rm -rf licenses
        python "$RECIPE_DIR/staging.py" --prefix "$PREFIX" --site-packages "$SP_DIR" \
          --install jax-cuda12-plugin \
          --licenses-from jaxlib \
          --rpath '$ORIGIN/../../..' \
          --make-package nvidia/cuda_nvcc \
          --link nvidia/cuda_nvcc/bin/ptxas bin/ptxas \
          --link nvidia/cuda_nvcc/bin/nvlink bin/nvlink \
          --link nvidia/cuda_nvcc/nvvm/libdevice/libdevice.10.bc nvvm/libdevice/libdevice.10.bc \
          --for-conda-build
    requirements:
      build:
        - python
        - patchelf 0.19.2.*
      run:
        - jaxlib-core =={{ jax_version }} {{ py }}_whl_{{ jaxlib_core_build }}
        - jax-cuda12-pjrt =={{ jax_version }} {{ py }}_whl_{{ jax_cuda12_pjrt_build }}
        - python >={{ python_minor }},<{{ python_next }}.0a0
        - python_abi {{ python_minor }}.* *_cp{{ py[2:] }}
        - cuda-cudart >=12.1.105
        - cuda-cupti >=12.1.105
        - cuda-nvcc-tools >=12.6.85
        - libcublas >=12.1.3.1
        - libcufft >=11.0.2.54
        - libcusolver >=11.4.5.107
        - libcusparse >=12.1.0.106
        - libgcc >=14
        - libnvjitlink >=12.1.105
        - libstdcxx >=14
        - nccl >=2.18.1
        - cuda-version >=12.1,<13
        - __glibc >=2.17  # [jax_version in ("0.4.30", "0.6.2")]
        - __glibc >=2.27  # [jax_version in ("0.10.2", "0.12.1")]
        - cudnn >=9.1,<10.0  # [jax_version == "0.4.30"]
        - cuda-nvrtc >=12.1.55  # [jax_version in ("0.6.2", "0.10.2")]
        - cudnn >=9.8,<10.0  # [jax_version in ("0.6.2", "0.10.2")]
        - libnvshmem3 >=3.2.5  # [jax_version in ("0.6.2", "0.10.2")]
        - cuda-nvrtc >=12.1.55  # [jax_version == "0.12.1"]
        - cudnn >=9.10.2.21,<10.0  # [jax_version == "0.12.1"]
        - libnvshmem3 >=3.2.5  # [jax_version == "0.12.1"]
      run_constrained:
        - jaxlib =={{ jax_version }} cuda12_*_whl_*
    test:
      imports:
        - jax_cuda12_plugin._versions
    about:
      home: https://github.com/jax-ml/jax
      summary: JAX's CUDA 12 kernels, on conda's CUDA libraries
      license: Apache-2.0
      license_file: licenses/

  - name: jax
    version: "{{ jax_version }}"
    build:
      skip: true  # [os.environ.get("JAXFORGE_OUTPUT", "jax") != "jax"]
      number: {{ jax_build.split("_") | last }}
      string: {{ py }}_whl_{{ jax_build }}
      merge_build_host: false
      binary_relocation: false
      detect_binary_files_with_prefix: false
      ignore_prefix_files: true
      skip_compile_pyc:
        - "*.py"
      script: |
        rm -rf licenses
        python "$RECIPE_DIR/staging.py" --prefix "$PREFIX" --site-packages "$SP_DIR" \
          --install jax \
          --for-conda-build
    requirements:
      build:
        - python
      run:
        - python >={{ python_minor }},<{{ python_next }}.0a0
        - python_abi {{ python_minor }}.* *_cp{{ py[2:] }}
        - opt_einsum
        - importlib-metadata >=4.6  # [jax_version == "0.4.30"]
        - jaxlib >=0.4.27,<=0.4.30  # [jax_version == "0.4.30"]
        - ml_dtypes >=0.2.0  # [jax_version == "0.4.30"]
        - numpy >=1.22  # [jax_version == "0.4.30"]
        - scipy >=1.9  # [jax_version == "0.4.30"]
        - jaxlib ==0.6.2  # [jax_version == "0.6.2"]
        - ml_dtypes >=0.5.0  # [jax_version == "0.6.2"]
        - numpy >=1.26  # [jax_version == "0.6.2"]
        - scipy >=1.12  # [jax_version == "0.6.2"]
        - jaxlib >=0.10.1,<=0.10.2  # [jax_version == "0.10.2"]
        - ml_dtypes >=0.5.0  # [jax_version == "0.10.2"]
        - numpy >=2.0  # [jax_version == "0.10.2"]
        - scipy >=1.14  # [jax_version == "0.10.2"]
        - jaxlib ==0.12.1  # [jax_version == "0.12.1"]
        - ml_dtypes >=0.5.0  # [jax_version == "0.12.1"]
        - numpy >=2.2  # [jax_version == "0.12.1"]
        - scipy >=1.15  # [jax_version == "0.12.1"]
        - importlib-metadata >=4.6  # [jax_version == "0.4.26"]
        - jaxlib ==0.4.26  # [jax_version == "0.4.26"]
        - ml_dtypes >=0.2.0  # [jax_version == "0.4.26"]
        - numpy >=1.22  # [jax_version == "0.4.26"]
        - scipy >=1.9  # [jax_version == "0.4.26"]
        - jaxlib ==0.5.0  # [((accelerator == "metal" and py == 310) or (accelerator == "metal" and py == 311))]
        - ml_dtypes >=0.4.0  # [((accelerator == "metal" and py == 310) or (accelerator == "metal" and py == 311))]
        - numpy >=1.25  # [((accelerator == "metal" and py == 310) or (accelerator == "metal" and py == 311))]
        - scipy >=1.11.1  # [((accelerator == "metal" and py == 310) or (accelerator == "metal" and py == 311))]
        - jaxlib ==0.5.0  # [accelerator == "metal" and py == 312]
        - ml_dtypes >=0.4.0  # [accelerator == "metal" and py == 312]
        - numpy >=1.26.0  # [accelerator == "metal" and py == 312]
        - scipy >=1.11.1  # [accelerator == "metal" and py == 312]
    test:
      imports:
        - jax
    about:
      home: https://github.com/jax-ml/jax
      summary: Differentiate, compile and transform NumPy programs
      license: Apache-2.0
      license_file: licenses/

  - name: jax-cuda12
    version: "{{ jax_version }}"
    build:
      skip: true  # [os.environ.get("JAXFORGE_OUTPUT", "jax-cuda12") != "jax-cuda12" or (accelerator in ("cpu", "metal"))]
      number: {{ jax_cuda12_build.split("_") | last }}
      string: {{ py }}_whl_{{ jax_cuda12_build }}
      merge_build_host: false
      binary_relocation: false
      detect_binary_files_with_prefix: false
      ignore_prefix_files: true
      skip_compile_pyc:
        - "*.py"
      script: |
        rm -rf licenses
        python "$RECIPE_DIR/staging.py" --prefix "$PREFIX" --site-packages "$SP_DIR" \
          --licenses-from jax \
          --for-conda-build
    requirements:
      build:
        - python
      run:
        - python >={{ python_minor }},<{{ python_next }}.0a0
        - python_abi {{ python_minor }}.* *_cp{{ py[2:] }}
        - jax =={{ jax_version }} *_whl_*
        - jaxlib =={{ jax_version }} cuda12_*_whl_*
    test:
      imports:
        - jax
    about:
      home: https://github.com/jax-ml/jax
      summary: JAX with a CUDA 12 jaxlib, whether or not the machine has a driver
      license: Apache-2.0
      license_file: licenses/

  - name: jax-metal
    version: "{{ jax_metal_version }}"
    build:
      skip: true  # [os.environ.get("JAXFORGE_OUTPUT", "jax-metal") != "jax-metal" or (accelerator in ("cpu", "cuda12"))]
      number: {{ jax_metal_build.split("_") | last }}
      string: {{ py }}_whl_{{ jax_metal_build }}
      merge_build_host: false
      binary_relocation: false
      detect_binary_files_with_prefix: false
      ignore_prefix_files: true
      skip_compile_pyc:
        - "*.py"
      script: |
        rm -rf licenses
        python "$RECIPE_DIR/staging.py" --prefix "$PREFIX" --site-packages "$SP_DIR" \
          --install jax-metal \
          --for-conda-build
    requirements:
      build:
        - python
      run:
        - python >={{ python_minor }},<{{ python_next }}.0a0
        - python_abi {{ python_minor }}.* *_cp{{ py[2:] }}
        - __osx >=14.4
        - six >=1.15.0
        - wheel >=0.35,<1
        - jax ==0.4.26  # [jax_version == "0.4.26"]
        - jaxlib ==0.4.26  # [jax_version == "0.4.26"]
        - jax >=0.4.34,<=0.5.0  # [jax_version == "0.5.0"]
        - jaxlib >=0.4.34,<=0.5.0  # [jax_version == "0.5.0"]
    test:
      imports:
        - jax_plugins.metal_plugin
    about:
      home: https://developer.apple.com/metal/jax/
      summary: Apple's Metal backend, pinned to a JAX that it can run
      license: LicenseRef-Proprietary
      license_file: licenses/

about:
  home: https://github.com/jax-ml/jax
  license: Apache-2.0
  summary: JAX, its compiled runtime and its GPU plugins

extra:
  recipe-maintainers:
    - ourchannel
