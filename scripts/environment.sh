# Sourced by the other scripts: changes to the project's root, and defines `prepare_venv`.

cd "$(dirname "$0")/.."

# prepare_venv [EXTRAS]: make .venv if there is none, and install wavesmith in it unless that is done already.
prepare_venv() {
    if [ ! -x .venv/bin/pip ]; then
        python=${PYTHON:-python3}
        if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
            echo "wavesmith needs Python 3.11 or later; set PYTHON to one if $python is not." >&2
            exit 1
        fi
        "$python" -m venv .venv
    fi
    stamp=".venv/installed-${1:-base}"
    if ! cmp -s pyproject.toml "$stamp"; then
        echo "Installing wavesmith and its dependencies in .venv ..." >&2
        .venv/bin/python -m pip install --quiet --disable-pip-version-check --editable ".${1:+[$1]}"
        cp pyproject.toml "$stamp"
    fi
}
