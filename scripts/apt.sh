# Sourced by the other scripts.
apt_install() {
    if ! command -v apt-get >/dev/null; then
        echo "setup: needs $*, and there is no apt-get; activate a conda environment with them (see README.md)" >&2
        exit 1
    fi
    local as_root=()
    [ "$(id -u)" -eq 0 ] || as_root=(sudo)
    echo "setup: installing Debian packages${as_root[*]:+ with sudo}: $*"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}
