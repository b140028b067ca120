# Sourced by the other scripts: changes to the project's root, and defines `prepare_venv`.

cd "$(dirname "$0")/.."

# prepare_venv [EXTRA ...]: make .venv if there is none, and install wavesmith in it with those extras.
# A copy of pyproject.toml for each extra records that it is installed, so pip runs only when something has changed.
prepare_venv() {
    if [ ! -x .venv/bin/pip ]; then
        python=${PYTHON:-python3}
        if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
            echo "wavesmith needs Python 3.11 or later; set PYTHON to one if $python is not." >&2
            exit 1
        fi
        "$python" -m venv .venv
    fi
    is_current=true
    for extra in base "$@"; do
        cmp -s pyproject.toml ".venv/installed-$extra" || is_current=false
    done
    if ! "$is_current"; then
        echo "Installing wavesmith and its dependencies in .venv ..." >&2
        .venv/bin/python -m pip install --quiet --disable-pip-version-check --editable ".${1:+[$(echo "$@" | tr ' ' ,)]}"
        for extra in base "$@"; do
            cp pyproject.toml ".venv/installed-$extra"
        done
    fi
}
