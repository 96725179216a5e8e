# shellcheck shell=bash
# What the scripts in this folder share. Source it; it leaves the working directory alone.

set -euo pipefail

ROOT=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
readonly ROOT

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "$@"
    exit 1
}

die_of_usage() {
    say "$* (see $0 --help)"
    exit 2
}

# A script's help is the comment that opens it.
show_help() {
    sed -n '2,/^$/s/^# \{0,1\}//p' "$0"
}

has() {
    command -v "$1" >/dev/null
}

# need_packages DEBIAN_PACKAGE...: installs those that are missing.
need_packages() {
    if ! has apt-get; then
        say "there is no apt-get here; this needs your distribution's equivalents of: $*"
        return
    fi
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    if ((EUID != 0)); then
        has sudo || die "packages are missing and there is no sudo; as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    say "installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
    # One unreachable third-party source fails the update, but need not fail the install.
    "${as_root[@]}" apt-get update -qq >&2 || say "apt-get update failed; trying the lists at hand"
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qy --no-install-recommends "${missing[@]}" >&2
}

# make_venv DIR: an empty virtualenv, from the system's Python rather than the first on PATH.
make_venv() {
    need_packages python3 python3-venv ca-certificates
    PATH=/usr/bin:$PATH python3 -m venv --clear "$1"
}

# need_venv DIR REQUIREMENTS_FILE...: makes a virtualenv, unless DIR has one made from the same
# files. The stamp is written last, so an interrupted install starts again.
need_venv() {
    local venv=$1 file options=()
    shift
    [[ -f $venv/stamp && $(<"$venv/stamp") == "$(venv_stamp "$venv" "$@")" ]] && return

    say "installing into $venv from PyPI: $(grep -h '^[a-zA-Z]' "$@" | paste -sd ' ')"
    for file; do
        options+=(--requirement "$file")
    done
    make_venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check "${options[@]}" >&2
    venv_stamp "$venv" "$@" >"$venv/stamp"
}

# venv_stamp DIR REQUIREMENTS_FILE...: a virtualenv survives neither a move nor a new Python.
venv_stamp() {
    echo "$1"
    "$1/bin/python" --version
    cat "${@:2}"
}

# need_node_modules DIR PACKAGE@VERSION...: the stamp is written last, as for a virtualenv.
need_node_modules() {
    local directory=$1
    shift
    has node || need_packages nodejs
    [[ -f $directory/stamp && $(<"$directory/stamp") == "$*" ]] && return

    has npm || need_packages npm
    say "installing into $directory from npm: $*"
    rm -rf "$directory"
    npm install --prefix "$directory" --ignore-scripts --no-audit --no-fund --no-update-notifier \
        --loglevel error "$@" >&2
    echo "$*" >"$directory/stamp"
}

# need_conda DIR PACKAGE VERSION
need_conda() {
    compgen -G "$1/conda-meta/$2-$3-*" >/dev/null && return
    has micromamba || die "install micromamba, which fetches $2 from conda-forge"
    say "installing into $1 from conda-forge: $2 $3"
    micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "$2=$3" >&2
}

# configure BUILD_DIR [CMAKE_OPTION]...: installs what troupe is built with, and runs CMake.
configure() {
    local build=$1
    shift
    need_packages gcc libc6-dev cmake ninja-build pkg-config ca-certificates libzmq3-dev \
        libczmq-dev libmsgpack-dev libglib2.0-dev libcurl4-openssl-dev libjansson-dev libyaml-dev libsqlite3-dev \
        libpq-dev zlib1g-dev libcsv-dev libedit-dev libmicrohttpd-dev libmd4c-dev nettle-dev \
        bubblewrap diffutils git ripgrep tzdata
    cmake -S "$ROOT" -B "$build" -G Ninja --log-level=WARNING "$@" >&2
}

# configure_with_tests BUILD_DIR [CMAKE_OPTION]...
configure_with_tests() {
    need_packages libcmocka-dev
    configure "$@" -DTROUPE_TESTS=ON
}
