#!/usr/bin/env bash
# Creates .venv with Python 3.12 or later, and installs twinbayes with every extra.
set -euo pipefail
cd "$(dirname "$0")/.."

recent() { "$1" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 12))' 2>/dev/null; }

if ! recent .venv/bin/python; then
  rm -rf .venv
  for python in ${PYTHON:-} python3.12 python3.13 python3 python \
      "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.1[2-9]*/bin/python; do
    if recent "$python"; then
      "$python" -m venv .venv
      break
    fi
  done
fi

if [ ! -x .venv/bin/python ]; then
  echo "No Python 3.12 or later was found; fetching one with uv." >&2
  if command -v uv >/dev/null; then
    uv venv --seed --python 3.12 .venv
  else
    tools=$(mktemp -d)
    trap 'rm -rf "$tools"' EXIT
    python3 -m pip install --quiet --target "$tools" uv
    "$tools/bin/uv" venv --seed --python 3.12 .venv
  fi
fi

.venv/bin/python -m pip install --quiet --constraint constraints.txt uv
# Without bytecode, importing PyMC takes three times as long.
.venv/bin/uv pip install --quiet --python .venv/bin/python --compile-bytecode \
  --constraint constraints.txt --editable '.[dask,numpyro,stan,dev]'
.venv/bin/python -m compileall -q analytic models validation twinbayes
