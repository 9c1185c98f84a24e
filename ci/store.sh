#!/usr/bin/env bash
# store.sh restore|save: keep the output folder in a branch of a git repository, which holds its last state alone.
#
#   GRAPFUZZ_STORE        the repository's URL or path
#   GRAPFUZZ_STORE_TOKEN  a token for it, if it is on GitHub
#   GRAPFUZZ_OUT          the output folder                              grapfuzz-out
#   GRAPFUZZ_OPTIMIZER    the branch is grapfuzz-grappler or grapfuzz-xla  grappler
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname -- "$0")/text.sh"

out=${GRAPFUZZ_OUT:-grapfuzz-out}
branch=refs/heads/grapfuzz-${GRAPFUZZ_OPTIMIZER:-grappler}
store=${GRAPFUZZ_STORE:?must name a git repository}
if [[ -d $store ]]; then store=$(tool realpath -- "$store"); fi

GIT_DIR=$(mktemp -d)
trap 'rm -rf -- "$GIT_DIR"' EXIT
export GIT_DIR GIT_{AUTHOR,COMMITTER}_NAME=grapfuzz GIT_{AUTHOR,COMMITTER}_EMAIL=grapfuzz@invalid
git init --quiet --bare
if [[ ${GRAPFUZZ_STORE_TOKEN:-} ]]; then
  # In the environment, so that no list of processes and no file shows it.
  credentials=$(printf 'x-access-token:%s' "$GRAPFUZZ_STORE_TOKEN" | base64 | tr -d '\n')
  export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=http.extraHeader GIT_CONFIG_VALUE_0="Authorization: Basic $credentials"
fi

case ${1:-} in
  restore)
    # A store that cannot be read fails the job. To start from nothing would later overwrite it.
    stored=$(tool git ls-remote -- "$store" "$branch")
    tool mkdir -p -- "$out"
    if [[ $stored ]]; then
      tool git fetch --quiet --depth=1 -- "$store" "$branch"
      tool git --work-tree="$out" read-tree --reset -u FETCH_HEAD
    fi
    ;;
  save)
    if [[ ! -f $out/grapfuzz.json ]]; then say "grapfuzz: $out is not an output folder" && exit 2; fi
    cd -- "$out"
    tool git --work-tree=. add --force -- . ':(exclude)private' ':(exclude).lock'
    commit=$(git commit-tree -m "The output folder of grapfuzz" "$(git write-tree)")
    tool git push --quiet --force -- "$store" "$commit:$branch"
    ;;
  *) echo "store.sh takes restore or save" >&2 && exit 2 ;;
esac
