# shellcheck shell=bash
# Completion for troupe. The build appends _troupe_table COMMAND, which sets `commands`, that
# command's `flags`, and `offers`, by a flag that takes a value or by an operand's place.

# _troupe_offer OFFER WORD: an offer is /f for files, /d for directories, or a list of words.
_troupe_offer() {
    case $1 in
    /f) compopt -o default ;;
    /d) compopt -o dirnames ;;
    *) mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2") ;;
    esac
}

# Sets `words` to those up to the cursor. bash splits at = and :, so the pieces are joined again.
_troupe_words() {
    local line=${COMP_LINE:0:COMP_POINT} piece
    for piece in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
        if [[ ${#words[@]} == 0 || $line == [[:space:]]* ]]; then
            words+=("$piece")
        else
            words[-1]+=$piece
        fi
        line=${line#*"$piece"}
    done
}

_troupe() {
    local words=() commands=() flags=() word flag='' place=1 past_flags=''
    local -A offers=()
    COMPREPLY=()
    _troupe_words
    _troupe_table "${words[1]-}"
    if [[ ${#words[@]} == 2 && $2 == -* ]]; then
        _troupe_offer '--help --version' "$2"
        return
    elif [[ ${#words[@]} == 2 || ${#words[@]} == 3 && ${words[1]} == help ]]; then
        _troupe_offer "${commands[*]}" "$2"
        return
    fi

    for word in "${words[@]:2:${#words[@]}-3}"; do
        if [[ $flag ]]; then
            flag=''
        elif [[ $past_flags || $word != -?* ]]; then
            place=$((place + 1))
        elif [[ $word == -- ]]; then
            past_flags=yes
        elif [[ ${offers[$word]+set} ]]; then
            flag=$word
        fi
    done

    word=${words[-1]}
    if [[ $flag ]]; then
        _troupe_offer "${offers[$flag]}" "$2"
    elif [[ $past_flags || $word != -* ]]; then
        _troupe_offer "${offers[$place]-}" "$2"
    elif [[ $word == *=* ]]; then
        _troupe_offer "${offers[${word%%=*}]-}" "$2"
    else
        _troupe_offer "${flags[*]}" "$2"
    fi
}

complete -F _troupe troupe
