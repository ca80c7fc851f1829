# Bash completion for nmt-bpf. Commands, actions and options are read from --help.

_nmt_bpf_help() {
    ARGP_HELP_FMT=rmargin=1000 "$@" --help 2>/dev/null
}

# Takes the name that --help gives to the value.
_nmt_bpf_value() {
    local choices=
    case $1 in
    PID*) _pids ;;
    USER*) mapfile -t COMPREPLY < <(compgen -u -- "$cur") ;;
    COMMAND) mapfile -t COMPREPLY < <(compgen -c -- "$cur") ;;
    FILE) _filedir ;;
    RECORDING) _filedir nmt ;;
    PATH) _filedir -d ;;
    FORMAT) choices='text nmt json collapsed' ;;
    LEVEL) choices='minimal summary detail' ;;
    UNIT) choices='B KB MB GB' ;;
    WEIGHT) choices='bytes count resident' ;;
    WHEN) choices='first last peak' ;;
    esac
    [[ -z $choices ]] || mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur")
}

_nmt_bpf() {
    local cur prev words cword split
    _init_completion -s || return

    local i
    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            _command_offset $((i + 1))
            return
        fi
    done

    local help commands command='' choices=''
    help=$(_nmt_bpf_help "${words[0]}")
    commands=$(sed -n 's/^  nmt-bpf \([a-z]*\) .*/\1/p' <<<"$help")
    if ((cword > 1)) && grep -qxFe "${words[1]}" <<<"$commands"; then
        command=${words[1]}
        help=$(_nmt_bpf_help "${words[0]}" "$command")
    fi

    local line pattern='^  (-.|  )[, ] (--[a-z-]+)(=([^ ]+))?'
    while IFS= read -r line; do
        [[ $line =~ $pattern ]] || continue
        choices+=" ${BASH_REMATCH[2]}"
        if [[ ${BASH_REMATCH[4]} && ($prev == "${BASH_REMATCH[1]}" || $prev == "${BASH_REMATCH[2]}") ]]; then
            _nmt_bpf_value "${BASH_REMATCH[4]}"
            return
        fi
    done <<<"$help"
    [[ $split == true ]] && return

    if [[ $cur != -* ]]; then
        case $command in
        report) _nmt_bpf_value RECORDING && return ;;
        ctl) choices=$(sed -n '/^Actions:/,$ { s/^  \(.*[^ ]\)  .*/\1/; T; s/,//g; s/=.*/=/; p }' <<<"$help") ;;
        '') ((cword > 1)) || choices=$commands ;;
        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur")
    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
}

complete -F _nmt_bpf nmt-bpf
