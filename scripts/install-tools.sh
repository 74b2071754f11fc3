#!/bin/sh
# Provides the programs that the tests run, or says how to. As root it takes Debian's packages;
# whatever is still missing comes from conda-forge into .tools/, if a conda client is there.
set -eu

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
PATH=$PATH:$tools/bin

# Prints those of the named programs that are not on the PATH.
missing() {
    for program; do
        command -v "$program" >/dev/null || printf '%s ' "$program"
    done
}

# Prints the packages that hold the named programs. promtool comes with Prometheus.
packages() {
    printf '%s\n' "$@" | sed 's/^promtool$/prometheus/' | sort -u | xargs
}

from_debian() {
    [ $# -gt 0 ] && [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null || return 0
    echo "Installing from Debian: $(packages "$@")" >&2
    # Debian would start Redis and Prometheus as services, which the tests do not need.
    policy=/usr/sbin/policy-rc.d
    if [ ! -e $policy ]; then
        trap 'rm -f $policy' EXIT
        printf '#!/bin/sh\nexit 101\n' >$policy && chmod +x $policy
    fi
    apt-get -qq update || true
    for package in $(packages "$@"); do
        DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-upgrade --no-install-recommends \
            "$package" >/dev/null || true
    done
}

from_conda_forge() {
    conda=$(command -v micromamba || command -v mamba || command -v conda) || return 0
    for program; do
        if [ ! -x "$tools/$program/bin/$program" ]; then
            echo "Installing from conda-forge into $tools: $program" >&2
            "$conda" create --yes --quiet --prefix "$tools/$program" \
                --override-channels --channel conda-forge "$program" >/dev/null || continue
        fi
        mkdir -p "$tools/bin"
        ln -sf "../$program/bin/$program" "$tools/bin/$program"
    done
}

# shellcheck disable=SC2046
{
    from_debian $(missing redis-server chromium prometheus promtool)
    # conda-forge has no Chromium, and its Prometheus lacks promtool.
    from_conda_forge $(missing redis-server docker-compose kustomize)
}

debian=$(missing redis-server chromium prometheus promtool)
others=$(missing docker-compose kustomize)
[ -z "$debian$others" ] && exit 0

# shellcheck disable=SC2086
{
    echo "The tests need these programs, on the PATH or linked into $tools/bin: $debian$others"
    [ -z "$debian" ] || echo "  On Debian: sudo apt-get install $(packages $debian)"
    [ -z "$others" ] || echo "  For ${others% }: install micromamba and run this again."
    echo "  With Homebrew: brew install $(packages $debian $others | sed 's/redis-server/redis/')"
} >&2
exit 1
