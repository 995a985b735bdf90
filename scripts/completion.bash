# shellcheck shell=bash
# Completion for bash, and for zsh after `autoload bashcompinit && bashcompinit`. It reads the
# program's own help, so it is never out of date.

_flatout() {
  local current=${COMP_WORDS[COMP_CWORD]} command=("${COMP_WORDS[0]}") word help commands
  help=$("${command[@]}" --help-all 2>/dev/null)
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}" ""; do
    commands=$(sed -n '/^Subcommands:/I,/^$/s/^  \([a-z]\+\) .*/\1/p' <<<"$help")
    if [[ -z $word ]] || ! grep -qxF -- "$word" <<<"$commands"; then break; fi
    command+=("$word")
    help=$("${command[@]}" --help-all 2>/dev/null)
  done
  [[ $current != -* ]] || commands=$(grep -oE -- '--[a-z][a-z0-9-]+' <<<"$help" | sort -u)
  # shellcheck disable=SC2207 # zsh has no mapfile, and these words have no spaces
  COMPREPLY=($(compgen -W "$commands" -- "$current"))
}

complete -o default -F _flatout flatout
