#!/usr/bin/env bash
# Builds mmcv 2.2.0 against the torch of the active environment, and installs it there.
# For CUDA, set FORCE_CUDA=1 and TORCH_CUDA_ARCH_LIST (such as 9.0).
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Its setup.py needs pkg_resources, which later versions of setuptools lack.
python -m pip install "setuptools>=77,<81" wheel ninja
python -m pip download --no-deps --no-build-isolation --no-binary mmcv mmcv==2.2.0
tar xf mmcv-2.2.0.tar.gz
cd mmcv-2.2.0
# Current torch headers need C++20.
sed -i.old 's/c++17/c++20/g' setup.py
CFLAGS="${CFLAGS:--O2 -g0 -DNDEBUG}" python -m pip install --no-build-isolation .
cd ..
python -c "from mmcv.ops import deform_conv2d; print('mmcv.ops is installed')"
