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

# The scripts ask for packages by Debian's names. These are Fedora's, where they differ.
declare -rA FEDORA_PACKAGES=(
    [clang-format]=clang-tools-extra
    [clang-tidy]=clang-tools-extra
    [fonts-dejavu-core]=dejavu-sans-fonts
    [g++]=gcc-c++
    [iproute2]=iproute
    [libc6-dev]=glibc-devel
    [libcmocka-dev]=libcmocka-devel
    [libcsv-dev]=libcsv-devel
    [libcurl4-openssl-dev]=libcurl-devel
    [libczmq-dev]=czmq-devel
    [libedit-dev]=libedit-devel
    [libglib2.0-dev]=glib2-devel
    [libjansson-dev]=jansson-devel
    [libmd4c-dev]=md4c-devel
    [libmicrohttpd-dev]=libmicrohttpd-devel
    [libmsgpack-dev]=msgpack-devel
    [libpq-dev]=libpq-devel
    [libsqlite3-dev]=sqlite-devel
    [libyaml-dev]=libyaml-devel
    [libzmq3-dev]=zeromq-devel
    [nettle-dev]=nettle-devel
    [npm]=nodejs-npm
    [pkg-config]=pkgconf-pkg-config
    [postgresql]=postgresql-server
    [procps]=procps-ng
    [prometheus]=/usr/bin/promtool # dnf finds the package that has this file
    [python3-venv]=python3
    [shellcheck]=ShellCheck
    [zlib1g-dev]=zlib-ng-compat-devel
)

# sudo_to_install MANAGER PACKAGE...: says what is about to be installed, and prints "sudo" if
# that is needed.
sudo_to_install() {
    local sudo=''
    if ((EUID != 0)); then
        has sudo || die "packages are missing and there is no sudo; as root, run: $1 install ${*:2}"
        sudo=sudo
    fi
    say "installing with ${sudo:+sudo }$1: ${*:2}"
    echo "$sudo"
}

install_with_apt() {
    local package sudo missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    sudo=$(sudo_to_install apt-get "${missing[@]}") || exit
    # One unreachable third-party source fails the update, but need not fail the install.
    $sudo apt-get update -qq >&2 || say "apt-get update failed; trying the lists at hand"
    $sudo env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qy --no-install-recommends "${missing[@]}" >&2
}

install_with_dnf() {
    local package sudo missing=()
    for package; do
        package=${FEDORA_PACKAGES[$package]-$package}
        rpm --query --quiet --whatprovides "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    sudo=$(sudo_to_install dnf "${missing[@]}") || exit
    $sudo dnf install --assumeyes --setopt=install_weak_deps=False "${missing[@]}" >&2
}

# need_packages DEBIAN_PACKAGE...: installs those that are missing.
need_packages() {
    if has apt-get; then
        install_with_apt "$@"
    elif has dnf; then
        install_with_dnf "$@"
    else
        say "there is no apt-get or dnf here; this needs your distribution's equivalents of: $*"
    fi
}

apparmor_restricts_user_namespaces() {
    ((EUID != 0)) && grep -qsx 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns
}

# The step changes the machine's security policy, so it is left to the user.
advise_on_apparmor() {
    apparmor_restricts_user_namespaces || return 0
    bwrap --unshare-all --ro-bind / / true 2>/dev/null && return
    say "AppArmor restricts user namespaces, as on Ubuntu 24.04, so the sandbox cannot start.
To allow them to bubblewrap alone:
    sudo apt-get install apparmor-profiles
    sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/
    sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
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
