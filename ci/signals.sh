# shellcheck shell=bash
# relayed COMMAND...: run it, pass SIGINT and SIGTERM on to it, wait for its end, and set `status`.
# Bash holds a trap back while a command runs in the foreground, so a cancelled job would write nothing.
relayed() {
  local child interrupted
  "$@" &
  child=$!
  trap 'kill -TERM "$child" 2>/dev/null || true; interrupted=yes' INT TERM
  # A signal cuts a wait short, hence the loop.
  # shellcheck disable=SC2034 # It is for the caller.
  while
    interrupted=
    wait "$child" && status=0 || status=$?
    [[ $interrupted ]]
  do :; done
  trap : INT TERM
}
