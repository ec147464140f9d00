# shellcheck shell=bash
# What the scripts share. They run from the top of the checkout, and install only what is missing.

cache="${XDG_CACHE_HOME:-$HOME/.cache}/muster"

note() { printf '==> %s\n' "$*" >&2; }
fail() { printf 'error: %s\n' "$*" >&2; exit 1; }
has() { command -v "$1" >/dev/null 2>&1; }

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else has sudo && sudo "$@"; fi
}

# install DEBIAN FEDORA HOMEBREW: the names of the packages for each, separated by spaces.
# shellcheck disable=SC2086
install() {
  note "installing $1"
  if has apt-get; then
    as_root apt-get update -qq && as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $1
  elif has dnf; then
    as_root dnf install -y $2
  else
    has brew && brew install $3
  fi >&2
}

need_rust() {
  has cargo || PATH="$HOME/.cargo/bin:$PATH"
  has cargo || fail "Rust is missing. Install it from https://rustup.rs, and run this again."
  # rustup looks for its toolchains in the home folder. With another HOME, they are beside its cargo.
  if ! cargo --version >/dev/null 2>&1; then
    RUSTUP_HOME="$(dirname "$(command -v cargo)")/../../.rustup"
    export RUSTUP_HOME
    cargo --version >/dev/null 2>&1 || fail "cargo has no toolchain. Run: rustup default stable"
  fi
  has cc || install build-essential gcc gcc || fail "A C compiler is missing."
}

# The places are those that Muster itself searches.
has_postgres() {
  local initdb
  for initdb in "${MUSTER_POSTGRES_BIN:-}/initdb" "$(command -v initdb)" /usr/lib/postgresql/*/bin/initdb \
    /usr/pgsql-*/bin/initdb /opt/homebrew/opt/postgresql*/bin/initdb /usr/local/opt/postgresql*/bin/initdb; do
    [ -x "$initdb" ] && [ "$("$initdb" --version | awk '{print int($3)}')" -ge 15 ] && return
  done
  return 1
}

need_postgres() {
  has_postgres && return
  # Without the right to install packages, conda-forge's build goes into the cache.
  if [ ! -x "$cache/postgresql/bin/initdb" ]; then
    install postgresql postgresql-server postgresql@17 && has_postgres && return
    need_conda_postgres
  fi
  export MUSTER_POSTGRES_BIN="$cache/postgresql/bin"
}

need_conda_postgres() {
  local conda
  conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    fail "PostgreSQL 15 or later is missing, and could not be installed. Install it, or set DATABASE_URL."
  note "installing PostgreSQL into $cache/postgresql"
  "$conda" create -y -q -p "$cache/postgresql" --override-channels -c conda-forge postgresql >&2
}

# need_environment FOLDER REQUIREMENTS MODULE: a virtual environment, made again unless it has these pins and the module.
need_environment() {
  cmp -s "$2" "$1/installed" &&
    "$1/bin/python" -c "import importlib.util as it; assert it.find_spec('$3')" && return
  python3 -c 'import ensurepip' 2>/dev/null || install "python3 python3-venv" python3 python || fail "Python 3 is missing."
  note "installing $2 into $1"
  python3 -m venv --clear "$1"
  "$1/bin/pip" install -q --no-compile -r "$2"
  cp "$2" "$1/installed"
}

# The pinned tools of tests/python, as $python_env.
need_python() {
  python_env="$cache/python"
  need_environment "$python_env" tests/python/requirements.txt boto3
}

# Apache Airflow, for the example DAG, as $airflow_env. Its pins would clash with those of the other tools.
need_airflow() {
  airflow_env="$cache/airflow"
  need_environment "$airflow_env" tests/python/requirements-airflow.txt airflow
}

# The aws CLI, as $awscli_env.
need_awscli() {
  awscli_env="$cache/awscli"
  need_environment "$awscli_env" tests/python/requirements-awscli.txt awscli
}

# Terraform with its AWS and Google providers, about 2 GB, as $terraform_env.
need_terraform() {
  terraform_env="$cache/terraform"
  [ -x "$terraform_env/bin/terraform" ] && return
  local conda
  conda=$(command -v micromamba || command -v mamba || command -v conda) || fail "micromamba or conda is missing."
  note "installing Terraform into $terraform_env"
  "$conda" create -y -q -p "$terraform_env" --override-channels -c conda-forge \
    terraform=1.15.5 terraform-provider-aws=6.46.0 terraform-provider-google >&2
}

need_curl_and_jq() {
  { has curl && has jq; } || install "curl jq" "curl jq" "curl jq" || fail "curl or jq is missing."
}

need_nginx() {
  PATH="$PATH:/usr/sbin"
  { has nginx && has openssl; } || install "nginx-light openssl" "nginx openssl" "nginx openssl" ||
    fail "nginx or openssl is missing."
}

need_pgbouncer() {
  PATH="$PATH:/usr/sbin"
  has pgbouncer || install pgbouncer pgbouncer pgbouncer || fail "PgBouncer is missing."
}

need_chromium() {
  [ -n "${CHROMIUM:-}" ] || has chromium || has chromium-browser || has google-chrome ||
    install chromium chromium chromium || fail "Chromium is missing. Install it, or set CHROMIUM to its path."
}

# need_node_package NAME VERSION: installs it into a folder of its own, as $node_folder.
need_node_package() {
  node_folder="$cache/$1-$2"
  has npm || install npm npm node || fail "Node.js and npm are missing."
  [ -e "$node_folder/installed" ] && return
  note "installing $1 into $node_folder"
  npm install --prefix "$node_folder" --no-package-lock --ignore-scripts --no-audit --no-fund "$1@$2" >&2
  touch "$node_folder/installed"
}

# Java, and a virtual environment with a pinned Spark and JupyterLab, as $spark_env.
need_spark() {
  spark_env="$cache/spark"
  need_java
  need_environment "$spark_env" tests/python/requirements-spark.txt pyspark
}

need_java() {
  [ -x "${JAVA_HOME:-}/bin/java" ] || has java || install default-jre-headless java-21-openjdk-headless openjdk@21 ||
    fail "Java 17 or later is missing. Install it, or set JAVA_HOME."
}

# run_tool NAME ARGUMENTS: runs a package of tools/ against a release build.
run_tool() {
  need_rust
  need_postgres
  need_python
  cargo build --release --locked
  PYTHONPATH=tools exec "$python_env/bin/python" -m "$1" --binary "${CARGO_TARGET_DIR:-target}/release/muster" "${@:2}"
}
