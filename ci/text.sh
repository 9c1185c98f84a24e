# shellcheck shell=bash
# say TEXT: print it to standard error on one line, with all spelled out that a terminal or a CI runner would obey.
say() {
  local LC_ALL=C text=$1 character
  text=${text//$'\n'/\\n}
  while [[ $text =~ [^[:print:]] ]]; do
    printf -v character '\\x%02x' "'${BASH_REMATCH[0]}"
    text=${text//"${BASH_REMATCH[0]}"/"$character"}
  done
  while [[ $text =~ ^(.*#)#([[:alnum:]_]*\[.*)$ ]]; do text="${BASH_REMATCH[1]}\\x23${BASH_REMATCH[2]}"; done
  if [[ $text =~ ^(\ *):(:.*)$ ]]; then text="${BASH_REMATCH[1]}\\x3a${BASH_REMATCH[2]}"; fi
  printf '%s\n' "$text" >&2
}

# tool COMMAND...: run it, and `say` what it has complained of. Tools repeat a user's names in their messages.
tool() {
  local complaint status=0
  { complaint=$("$@" 2>&1 >&3 3>&-) || status=$?; } 3>&1
  if [[ $complaint ]]; then say "$complaint"; fi
  return "$status"
}

# put FILE: write standard input to it. A redirection that fails would print the name as it is.
put() {
  tool tee -- "$1" >/dev/null
}
