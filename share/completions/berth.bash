# shellcheck shell=bash
# Completion of berth for bash, with or without bash-completion. berth itself says what to offer.

# Fills `words` with the line up to the cursor as berth would get it, and `starts` with their places in COMP_WORDS.
# bash splits words at = and : too, and leaves their quotes in. Nothing is evaluated.
_berth_read_line() {
    local rest=${COMP_LINE:0:COMP_POINT} blank piece i raw=() letter
    for ((i = 0; i <= COMP_CWORD; i++)); do
        blank=${rest%%[![:space:]]*}
        rest=${rest#"$blank"}
        piece=${rest:0:${#COMP_WORDS[i]}}
        rest=${rest#"$piece"}
        if [[ $i -eq 0 || -n $blank ]]; then
            raw+=("$piece")
            starts+=("$i")
        else
            raw[${#raw[@]} - 1]+=$piece
        fi
    done
    for piece in "${raw[@]}"; do
        quote='' rest=''
        for ((i = 0; i < ${#piece}; i++)); do
            letter=${piece:i:1}
            if [[ $letter == \\ && $quote != "'" ]]; then
                i=$((i + 1))
                rest+=${piece:i:1}
            elif [[ $letter == "$quote" ]]; then
                quote=''
            elif [[ -z $quote && $letter == [\"\'] ]]; then
                quote=$letter
            else
                rest+=$letter
            fi
        done
        words+=("$rest")
    done
}

# Lets the job's own completion see the line from COMP_WORDS[$1] on. $2 is the word being typed.
_berth_hand_over() {
    local first=$1 rest=$COMP_LINE i name
    for name in _comp_command_offset _command_offset; do
        if declare -F $name >/dev/null; then
            $name "$first"
            return
        fi
    done
    if ((first == COMP_CWORD)); then
        compopt -o filenames
        while IFS= read -r name; do COMPREPLY+=("$name"); done < <(compgen -c -- "$2")
        return
    fi
    compopt -o default
    [[ $(complete -p -- "${COMP_WORDS[first]##*/}" 2>/dev/null) =~ \ -F\ ([^ ]+) ]] || return 0
    name=${BASH_REMATCH[1]}
    for ((i = 0; i < first; i++)); do
        rest=${rest#*"${COMP_WORDS[i]}"}
    done
    rest=${rest#"${rest%%[![:space:]]*}"}
    COMP_POINT=$((COMP_POINT - ${#COMP_LINE} + ${#rest})) COMP_LINE=$rest
    COMP_WORDS=("${COMP_WORDS[@]:first}") COMP_CWORD=$((COMP_CWORD - first))
    "$name" "${COMP_WORDS[0]}" "$2" "${COMP_WORDS[COMP_CWORD - 1]}"
}

_berth() {
    local words=() starts=() quote='' kept='' program typed settled='' kind text first=''
    _berth_read_line
    program=$(type -P -- "${words[0]/#\~\//$HOME/}") || program=berth
    typed=${words[${#words[@]} - 1]}
    # bash replaces only what follows the last = or : of a word.
    [[ $typed != *[=:]* || $2 == *[=:]* ]] || settled=${typed%"${typed##*[=:]}"}
    COMPREPLY=()
    while IFS=$'\t' read -r kind text _; do
        case $kind in
        kept) kept=$text ;;
        files) compopt -o default ;;
        folders) compopt -o dirnames ;;
        command) first=${starts[text + 1]} ;;
        word)
            text=$kept$text
            [[ $text == "$typed"* ]] || continue
            text=${text#"$settled"}
            case $quote in
            "'") text=${text//\'/\'\\\'\'} ;;
            '"') text=${text//\\/\\\\} text=${text//\"/\\\"} text=${text//\$/\\\$} text=${text//\`/\\\`} ;;
            *) printf -v text %q "$text" ;;
            esac
            COMPREPLY+=("$text")
            ;;
        esac
    done < <("$program" completion --offers 1 -- "${words[@]:1}" 2>/dev/null)
    [[ -z $first ]] || _berth_hand_over "$first" "$2"
}

complete -F _berth berth
