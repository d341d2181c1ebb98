#!/usr/bin/env bash
# Installs the project from a wheel, a source archive and a git URL, each into a new environment
# outside the checkout, and checks that it scores, trains and uninstalls cleanly.
# The environments borrow the active one's dependencies, but none of its .pth files or this project.
set -euo pipefail

project=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
python -m build --outdir dist "$project" >/dev/null

mkdir dependencies
for entry in "$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')"/*; do
    [[ $(basename "$entry") == *iqagl* ]] || ln -s "$entry" dependencies/
done

for source in "$work"/dist/*.whl "$work"/dist/*.tar.gz "git+file://$project"; do
    rm -rf env run
    python -m venv env
    echo "$work/dependencies" >"$(env/bin/python -c 'import site; print(site.getsitepackages()[0])')/borrowed.pth"
    env/bin/python -m pip install --quiet "$source"
    env/bin/iqagl train quickstart --output run --set train.total_epoch=1 >/dev/null
    env/bin/python -c "
import pyiqa, sys
assert sys.modules['iqagl_plugin'].__file__.startswith('$work/env')
score = pyiqa.create_metric('iqagl')('datasets/quickstart/0_jpeg_4.png', 'datasets/quickstart/0.png')
assert 0 < score.item() < 0.9"
    env/bin/python -m pip uninstall --quiet --yes iqagl
    env/bin/python -c "import pyiqa; assert 'iqagl' not in pyiqa.list_models()" 2>errors
    if grep -q iqagl errors; then cat errors; exit 1; fi
    echo "passed: $(basename "$source")"
done
