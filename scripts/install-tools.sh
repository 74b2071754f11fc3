#!/bin/sh
# Provides the programs that the tests run, or says how to. As root it takes Debian's packages;
# whatever is still missing comes from conda-forge into .tools/, if a conda client is there.
# Maven then fetches Apache Kafka and Apicurio Registry into .tools/.
set -eu

kafka=4.3.2
apicurio=2.3.1.Final

scripts=$(cd "$(dirname "$0")" && pwd)
tools=$(dirname "$scripts")/.tools
PATH=$tools/bin:$PATH

usable() {
    # Only Debian gives Alertmanager this name.
    [ "$1" != prometheus-alertmanager ] || ! command -v alertmanager >/dev/null || return 0
    command -v "$1" >/dev/null || return 1
    # Kafka 4 needs Java 17.
    [ "$1" != java ] || java -version 2>&1 | grep -Eq 'version "(1[7-9]|[2-9][0-9])'
}

# Prints those of the named programs that are not on the PATH, or are too old.
missing() {
    for program; do
        usable "$program" || printf '%s ' "$program"
    done
}

# Prints the packages that hold the named programs. promtool comes with Prometheus.
packages() {
    printf '%s\n' "$@" | sed 's/^promtool$/prometheus/; s/^mvn$/maven/; s/^java$/openjdk/' \
        | sort -u | xargs
}

debian_packages() {
    packages "$@" | sed 's/openjdk/default-jre-headless/'
}

from_debian() {
    [ $# -gt 0 ] && [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null || return 0
    echo "Installing from Debian: $(debian_packages "$@")" >&2
    # Debian would start Redis, Prometheus and Alertmanager as services, which the tests do not need.
    policy=/usr/sbin/policy-rc.d
    if [ ! -e $policy ]; then
        trap 'rm -f $policy' EXIT
        printf '#!/bin/sh\nexit 101\n' >$policy && chmod +x $policy
    fi
    apt-get -qq update || true
    for package in $(debian_packages "$@"); do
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
                --override-channels --channel conda-forge "$(packages "$program")" \
                >/dev/null || continue
        fi
        mkdir -p "$tools/bin"
        ln -sf "../$program/bin/$program" "$tools/bin/$program"
    done
}

# from_maven FOLDER JAR ARGUMENTS... fills the folder, unless it has that jar.
from_maven() {
    folder=$tools/$1 jar=$2
    shift 2
    [ ! -e "$folder/$jar" ] || return 0
    echo "Fetching with Maven into $tools: $jar" >&2
    rm -rf "$folder" "$folder.part"
    mvn --batch-mode --quiet --file "$scripts/pom.xml" -Dkafka.version=$kafka \
        -DoutputDirectory="$folder.part" "$@" >&2
    mv "$folder.part" "$folder"
}

# shellcheck disable=SC2046
{
    from_debian $(missing redis-server chromium prometheus promtool prometheus-alertmanager java mvn)
    # conda-forge has no Chromium, and its Prometheus lacks promtool.
    from_conda_forge $(missing redis-server java mvn docker-compose kustomize)
}

debian=$(missing redis-server chromium prometheus promtool prometheus-alertmanager java mvn)
others=$(missing docker-compose kustomize)
if [ -z "$debian$others" ]; then
    from_maven kafka "kafka_2.13-$kafka.jar" dependency:copy-dependencies
    from_maven apicurio "apicurio-registry-app-$apicurio-runner.jar" dependency:unpack \
        -Dartifact=io.apicurio:apicurio-registry-app:$apicurio:tar.gz:all
    exit 0
fi

# shellcheck disable=SC2086
{
    echo "The tests need these programs, on the PATH or linked into $tools/bin: $debian$others"
    [ -z "$debian" ] || echo "  On Debian: sudo apt-get install $(debian_packages $debian)"
    [ -z "$others" ] || echo "  For ${others% }: install micromamba and run this again."
    echo "  With Homebrew: brew install $(packages $debian $others \
        | sed 's/redis-server/redis/; s/prometheus-alertmanager//')"
    echo "  Elsewhere than on Debian, Alertmanager comes from https://prometheus.io/download/."
} >&2
exit 1
