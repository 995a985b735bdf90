# All that the build needs, for those without root. docs/start/install.md has the commands.
name: flatout
channels:
  - conda-forge
dependencies:
  - cxx-compiler
  - cmake
  - ninja
  - pkg-config
  - cli11
  - cpp-httplib
  - ffmpeg
  - fmt
  - giflib
  - libcurl
  - libarchive
  - libheif
  - libhwy
  - libiconv
  - libjpeg-turbo
  - liblbfgs
  - libonnx
  - libparquet
  - libdeflate
  - libpng
  - libprotobuf
  - libtiff
  - libwebp-base
  - libzip
  - nettle
  - nlohmann_json
  - onednn >=3
  - openmpi
  - tomlplusplus
  - xxhash
  - zlib
