#compdef berth
# Completion of berth for zsh. berth itself says what to offer.

_berth() {
    local program=${${(Q)words[1]}/#\~\//$HOME/} line result=1
    local -a fields offers
    whence -p -- "$program" >/dev/null || program=berth
    for line in "${(@f)$(command "$program" completion --offers 1 -- "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}"; do
        fields=("${(@ps:\t:)line}")
        case $fields[1] in
        kept) compset -p ${#fields[2]} ;;
        word) offers+=("${${fields[2]//\\/\\\\}//:/\\:}${fields[3]:+:$fields[3]}") ;;
        files) _files && result=0 ;;
        folders) _path_files -/ && result=0 ;;
        command)
            shift $((fields[2] + 1)) words
            ((CURRENT -= fields[2] + 1))
            _normal
            return
            ;;
        esac
    done
    (($#offers)) && _describe berth offers && result=0
    return result
}

# From a folder of fpath this file is the function's first call. Read in any other way, it only registers it.
if [[ $funcstack[1] == _berth ]]; then
    _berth "$@"
else
    (($+functions[compdef])) || { autoload -Uz compinit && compinit }
    compdef _berth berth
fi
