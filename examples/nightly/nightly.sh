#!/bin/sh
# Runs a transient cluster for one day, and exits with the result of its steps. Needs curl 7.71 or later, and jq.
#
#   MUSTER_URL=https://muster.example.com MUSTER_TOKEN=... nightly.sh cluster.json [DAY]
#
# Started again for the same day, it reports on the same run. ATTEMPT=2 asks for a new one.
set -eu

: "${MUSTER_URL:?set it to the address of Muster}" "${MUSTER_TOKEN:?set it to a token}"
document=${1:?usage: nightly.sh DOCUMENT [DAY]}
day=${2:-$(date -u +%F)}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "Stopped waiting. A run that has started goes on, and ends its cluster." >&2; exit 130' INT TERM

# api PATH [CURL OPTIONS] leaves the answer in $work/answer. It retries for five minutes if the server is down.
api() {
  path=$1
  shift
  # The token goes through standard input, so that it does not appear in the list of processes.
  status=$(printf 'Authorization: Bearer %s\n' "$MUSTER_TOKEN" |
    curl --silent --show-error --header @- --output "$work/answer" --write-out '%{http_code}' \
      --max-time 90 --retry 100 --retry-delay 3 --retry-all-errors "$@" "${MUSTER_URL%/}/api/v1$path") || return 1
  case $status in 2??) return 0 ;; esac
  echo "Muster answered $status: $(cat "$work/answer")" >&2
  return 1
}

answer() { jq --raw-output "$1" "$work/answer"; }

fail() {
  echo "$document: $1" >&2
  exit 1
}

jq --arg day "$day" 'walk(if type == "string" then gsub("\\{day\\}"; $day) else . end)' "$document" >"$work/document" ||
  fail "cannot be read as JSON."
[ "$(jq .lifetime.after_steps "$work/document")" = true ] ||
  fail "lifetime.after_steps must be true. Without it, nothing waits for the steps, and the cluster stays."
name=$(jq --raw-output .name "$work/document")

# The idempotency key makes this request safe to repeat, for curl and for whoever starts the script again.
if ! api /clusters --header "Idempotency-Key: $name/${ATTEMPT:-1}" --data-binary "@$work/document"; then
  if grep -qs idempotency_key_reused "$work/answer"; then
    fail "has changed since this day was started. To run the day again, set ATTEMPT=$((${ATTEMPT:-1} + 1))."
  fi
  exit 1
fi
job=$(answer .job.id)
cluster=$(answer .cluster.id)
echo "$name: ${MUSTER_URL%/}/clusters/$cluster"

while api "/jobs/$job?wait=60" || exit 1; [ "$(answer .ended_at)" = null ]; do
  echo "$name: $(answer '.error.message // .progress // .state')"
done

if [ "$(answer .state)" = succeeded ]; then
  echo "$name: succeeded"
  exit 0
fi
echo "$name: $(answer '"\(.state): \(.error.message)"')" >&2

api "/clusters/$cluster/steps?state=failed"
for step in $(answer '.items[].id'); do
  # A log can arrive minutes late. Following the log returns when the log is complete.
  api "/clusters/$cluster/steps/$step/logs?follow=true&tail=0" || continue
  api "/clusters/$cluster/steps/$step"
  answer '.log_tail // "The step has left no log."' >&2
done
exit 1
