# shellcheck shell=bash
# Sourced by the other scripts: moves to the checkout's root and defines what they share.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# What is slow to make and the same for every checkout.
export FLATOUT_CACHE=${FLATOUT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/flatout}

# shellcheck disable=SC2034 # for the scripts that source this one
libraries=(
  libcli11-dev libfmt-dev libhwy-dev libtomlplusplus-dev nlohmann-json3-dev
  libgif-dev libheif-dev libjpeg-dev libpng-dev libtiff-dev libwebp-dev libxxhash-dev zlib1g-dev
  libarchive-dev libdeflate-dev liblbfgs-dev libzip-dev nettle-dev libonnx-dev libprotobuf-dev
)

die() {
  echo "$0: $*" >&2
  exit 2
}

is_installed() {
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]
}

# Installs those of the named packages that are missing; with none missing it needs no privilege.
install_packages() {
  local package missing=() as_root=()
  command -v dpkg-query >/dev/null ||
    die "this needs Debian or Ubuntu; elsewhere install the equivalents of: $*"
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  # One dead third-party source fails the update, though the lists we need did arrive.
  "${as_root[@]}" apt-get update -qq >&2 || echo "Some package lists are out of date" >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=120 "${missing[@]}" >&2 ||
    die "apt-get failed; flatout needs Debian 12, Ubuntu 24.04 or later, and a package mirror"
}

# Runs `pip install` without dependencies, from an environment that is made if it is missing.
pip_install() {
  if [[ ! -x $FLATOUT_CACHE/pip/bin/pip ]]; then
    install_packages python3-venv
    python3 -m venv --clear "$FLATOUT_CACHE/pip"
  fi
  "$FLATOUT_CACHE/pip/bin/pip" install --disable-pip-version-check --quiet --no-deps "$@" >&2
}

# Configures a preset of CMakePresets.json; `test` with the Python package, once scripts/peers has run.
configure() {
  local toolkit arrow python=(-DFLATOUT_PYTHON=OFF) cuda=(--if-installed)
  # A module from an earlier build must not go stale.
  [[ $1 != release || -f build/lib/flatout/libflatout_cuda.so ]] || cuda=()
  if [[ $1 == test ]] && .peers/venv/bin/python -c 'import nanobind' 2>/dev/null; then
    python=(-DFLATOUT_PYTHON=ON -DPython_EXECUTABLE="$PWD/.peers/venv/bin/python")
  fi
  toolkit=$(scripts/cuda-toolkit "${cuda[@]}") && arrow=$(scripts/arrow) &&
    cmake --preset "$1" --log-level=WARNING -DFLATOUT_CUDA_TOOLKIT="$toolkit" \
      -DFLATOUT_ARROW="$arrow" "${python[@]}" >/dev/null
}

build() {
  configure "$1" &&
    cmake --build --preset "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" >&2
}
