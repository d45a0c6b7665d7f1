# Completion of berth for fish. berth itself says what to offer.

function __berth_offers
    set -l words (commandline --current-process --cut-at-cursor --tokenize)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l plain (string unescape -- "$typed")
    set -l program (string replace --regex '^~/' "$HOME/" -- $words[1])
    command --search $program >/dev/null; or set program berth
    set -e words[1]
    set -l kept ''
    for line in (command $program completion --offers 1 -- $words "$plain" 2>/dev/null)
        set -l fields (string split \t -- $line)
        switch $fields[1]
            case kept
                set kept $fields[2]
            case word
                printf '%s%s\t%s\n' $kept $fields[2] $fields[3]
            case files
                # fish offers files for a command that it does not know.
                complete --do-complete="__berth_no_such_command $typed"
            case folders
                complete --do-complete="__berth_no_such_command $typed" | string match -- '*/'
            case command
                set -e words[1..$fields[2]]
                set -l job (string escape -- $words) "$typed"
                complete --do-complete="$job"
        end
    end
end

complete --command berth --erase
complete --command berth --no-files --arguments '(__berth_offers)'
