# Rendered by `jaxforge render`. To change it, edit jaxforge.toml.
{% set python_minor = (python | default("3.0")).split(".")[:2] | join(".") %}
{% set py = "py" ~ python_minor | replace(".", "") %}
{% set python_next = py[2] ~ "." ~ ((py[3:] | int) + 1) %}
{# conda-build passes on only the variant keys that it sees in use. #}
{% set accelerator = accelerator %}
{% set jax_version = jax_version %}
{% set jaxlib_build = jaxlib_build %}

{% set jaxlib_core_build = {
  "linux-64 py39 0.4.30": "h9d37f9aa9d_0",
  "linux-64 py310 0.6.2": "hd63a7ab932_0",
  "linux-64 py311 0.10.2": "h1007561ae2_0",
  "linux-64 py312 0.12.1": "hceaa6421f7_0",
  "osx-arm64 py39 0.4.30": "hde7f61975c_0",
  "osx-arm64 py310 0.6.2": "h808a3ee9e5_0",
  "osx-arm64 py311 0.10.2": "h61bb88724a_0",
  "osx-arm64 py312 0.12.1": "h599432853e_0",
  "osx-arm64 py39 0.4.26": "hd6cf9bccbf_0",
  "osx-arm64 py310 0.5.0": "hab62c60b5b_0",
  "osx-arm64 py311 0.5.0": "h1c4fdcbe0c_0",
  "osx-arm64 py312 0.5.0": "hf6f853191b_0",
}[target_platform ~ " " ~ py ~ " " ~ jax_version] | default("h0_0") %}
{% set jax_cuda12_pjrt_build = {
  "linux-64 py39 0.4.30": "h0573e4ee03_0",
  "linux-64 py310 0.6.2": "hbbd8be6ae5_0",
  "linux-64 py311 0.10.2": "h7572eb8b7d_0",
  "linux-64 py312 0.12.1": "hd82465b8d1_0",
}[target_platform ~ " " ~ py ~ " " ~ jax_version] | default("h0_0") %}
{% set jaxlib_cpu_build = {
  "linux-64 py39 0.4.30": "h4f69f8dec6_1000",
  "linux-64 py310 0.6.2": "hc70a0db3b8_1000",
  "linux-64 py311 0.10.2": "h42e2f0f495_1000",
  "linux-64 py312 0.12.1": "hde36826d80_1000",
  "osx-arm64 py39 0.4.30": "he91bf66acc_1000",
  "osx-arm64 py310 0.6.2": "h91d5513e51_1000",
  "osx-arm64 py311 0.10.2": "h08dd9b92bb_1000",
  "osx-arm64 py312 0.12.1": "h97bb235380_1000",
  "osx-arm64 py39 0.4.26": "hc066ff3703_1000",
  "osx-arm64 py310 0.5.0": "he84891bfd2_1000",
  "osx-arm64 py311 0.5.0": "h080bd74338_1000",
  "osx-arm64 py312 0.5.0": "hb244b1d5b9_1000",
}[target_platform ~ " " ~ py ~ " " ~ jax_version] | default("h0_0") %}
{% set jax_cuda12_plugin_build = {
  "linux-64 py39 0.4.30": "h74f8936b3e_0",
  "linux-64 py310 0.6.2": "h60269fb2de_0",
  "linux-64 py311 0.10.2": "hcb76855d6b_0",
  "linux-64 py312 0.12.1": "h922b946047_0",
}[target_platform ~ " " ~ py ~ " " ~ jax_version] | default("h0_0") %}
{% set jaxlib_cuda12_build = {
  "linux-64 py39 0.4.30": "hb6777eca95_2000",
  "linux-64 py310 0.6.2": "h8837a1be72_2000",
  "linux-64 py311 0.10.2": "h0eb47561ab_2000",
  "linux-64 py312 0.12.1": "h11df36a23f_2000",
}[target_platform ~ " " ~ py ~ " " ~ jax_version] | default("h0_0") %}
{% set jaxlib_cuda12_nodriver_build = {
  "linux-64 py39 0.4.30": "h3b33f2ac21_0",
  "linux-64 py310 0.6.2": "h107ab980dd_0",
  "linux-64 py311 0.10.2": "hdcbe86ed82_0",
  "linux-64 py312 0.12.1": "h10e9b03e46_0",
}[target_platform ~ " " ~ py ~ " " ~ jax_version] | default("h0_0") %}
{% set jax_build = {
  "linux-64 py39 0.4.30": "h9128efdeb8_0",
  "linux-64 py310 0.6.2": "h8b7f7b6018_0",
  "linux-64 py311 0.10.2": "h28505f75b3_0",
  "linux-64 py312 0.12.1": "h5daf35bdc8_0",
  "osx-arm64 py39 0.4.30": "hcd0fa9b50b_0",
  "osx-arm64 py310 0.6.2": "h6ef1d90ee4_0",
  "osx-arm64 py311 0.10.2": "ha11b0eb77c_0",
  "osx-arm64 py312 0.12.1": "hf2d1d1e99f_0",
  "osx-arm64 py39 0.4.26": "hf3ecf33f86_0",
  "osx-arm64 py310 0.5.0": "h4a939688d8_0",
  "osx-arm64 py311 0.5.0": "h24767ac4b9_0",
  "osx-arm64 py312 0.5.0": "h8eec2a1b55_0",
}[target_platform ~ " " ~ py ~ " " ~ jax_version] | default("h0_0") %}
{% set jax_cuda12_build = {
  "linux-64 py39 0.4.30": "heb9ccfcb8f_0",
  "linux-64 py310 0.6.2": "he1ba6c8535_0",
  "linux-64 py311 0.10.2": "h09063e8002_0",
  "linux-64 py312 0.12.1": "h0ed0fb75ee_0",
}[target_platform ~ " " ~ py ~ " " ~ jax_version] | default("h0_0") %}
{% set jax_metal_version = {
  "0.4.26": "0.1.0",
  "0.5.0": "0.1.1",
}[jax_version] | default("0") %}
{% set jax_metal_build = {
  "osx-arm64 py39 0.4.26": "hfd357e51a0_0",
  "osx-arm64 py310 0.5.0": "h106ee2af8a_0",
  "osx-arm64 py311 0.5.0": "h7d51facc22_0",
  "osx-arm64 py312 0.5.0": "hf4b000eb6b_0",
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
