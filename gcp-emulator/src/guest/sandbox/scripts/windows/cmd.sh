#!/bin/bash
# A small part of cmd.exe. Besides its own switches it takes `--line LINE`, for a client's command,
# and `--start PROGRAM ARGUMENTS`, for a scheduled task.

shopt -s extglob
declare -A values spellings
while IFS= read -rd '' pair; do
    name=${pair%%=*}
    spellings[${name^^}]=$name values[${name^^}]=${pair#*=}
done </proc/$$/environ
errorlevel=0 status=0 returning= parameters=()

complain() { printf '%s\r\n' "$1" >&2; status=1 errorlevel=${2:-1}; }

# Linux keeps 8 bits of an exit code, so a wider one is also left in a file.
finish() {
    if (($1 < 0 || $1 > 255)); then echo "$1" >"$WIDE_EXIT_CODE"; fi
    exit $(($1 & 255))
}

to_path() {
    path=${1//\"/}
    path=${path//\\//}
    case ${path,,} in nul) path=/dev/null ;; c:*) path=/c/${path:2} ;; esac
}

# Replaces %NAME% in $line, and in a batch file also %1, %~1, %* and %%.
expand() {
    local rest=$line name value in_batch=${#parameters[@]}
    line=
    while [[ $rest == *%* ]]; do
        line+=${rest%%\%*} rest=${rest#*%}
        name=${rest%%\%*}
        if ((in_batch)) && [[ $rest =~ ^(%|\*|~?[0-9]) ]]; then
            case $BASH_REMATCH in
                %) value=% ;;
                \*) value=${parameters[*]:1} ;;
                \~?) value=${parameters[${rest:1:1}]//\"/} ;;
                *) value=${parameters[${rest:0:1}]} ;;
            esac
            line+=$value rest=${rest:${#BASH_REMATCH}}
        elif [[ $rest == ?*%* && ${name^^} == ERRORLEVEL ]]; then
            line+=$errorlevel rest=${rest#*%}
        elif [[ $rest == *%* && $name ]] && { ((in_batch)) || [[ ${spellings[${name^^}]} ]]; }; then
            line+=${values[${name^^}]} rest=${rest#*%}
        elif ((!in_batch)); then
            line+=%
        fi
    done
    line+=$rest
}

# Splits $1 into $words as Microsoft's C runtime does.
split_words() {
    local rest=$1 word= started= quoted= slashes
    local quote='^(\\*)"' space='^[[:blank:]]+' plain='^(\\+|[^\\"[:blank:]]+)'
    words=()
    while [[ $rest ]]; do
        if [[ $quoted && $rest =~ ^\"\" ]]; then
            word+='"'
        elif [[ $rest =~ $quote ]]; then
            slashes=${BASH_REMATCH[1]} started=yes
            word+=${slashes:0:${#slashes}/2}
            if ((${#slashes} % 2)); then word+='"'; elif [[ $quoted ]]; then quoted=; else quoted=yes; fi
        elif [[ $rest =~ $plain ]] || { [[ $rest =~ $space ]] && [[ $quoted ]]; }; then
            word+=$BASH_REMATCH started=yes
        else
            if [[ $started ]]; then words+=("$word"); fi
            word= started=
        fi
        rest=${rest:${#BASH_REMATCH}}
    done
    if [[ $started ]]; then words+=("$word"); fi
}

run_batch() {
    local parameters=("$2") rest=$3 lines each word='^[[:blank:]]*(("[^"]*"|[^"[:blank:]])+)'
    while [[ $rest =~ $word ]]; do parameters+=("${BASH_REMATCH[1]}") rest=${rest:${#BASH_REMATCH}}; done
    mapfile -t lines <"$1"
    for each in "${lines[@]}"; do
        run_line "${each%$'\r'}"
        if [[ $returning ]]; then break; fi
    done
    returning= status=$errorlevel
}

# Starts program $1, whose arguments are the text $2.
start() {
    local path words key environment=() program wide=
    to_path "$1"
    program=${path##*/}
    program=${program,,}
    if [[ ${program%.exe} == cmd ]]; then
        (run_switches "$2")
    elif [[ $program == *.@(cmd|bat) && -f $path ]]; then
        run_batch "$path" "$1" "$2"
        return
    else
        if [[ -f /opt/windows/bin/$program ]]; then path=$program; fi
        if ! path=$(PATH=${values[PATH]} type -P -- "$path"); then
            complain "'$1' is not recognized as an internal or external command,"$'\r\n'"operable program or batch file." 9009
            return
        fi
        split_words "$2"
        for key in "${!values[@]}"; do environment+=("${spellings[$key]}=${values[$key]}"); done
        env -i -- "${environment[@]}" "$path" "${words[@]}"
    fi
    status=$?
    if [[ -f $WIDE_EXIT_CODE ]]; then read -r wide <"$WIDE_EXIT_CODE"; fi
    if [[ $wide ]] && (((wide & 255) == status)); then status=$wide; fi
    errorlevel=$status
}

set_variable() {
    local text=$1 name
    if [[ $text == \"*\"* ]]; then text=${text:1} text=${text%\"*}; fi
    name=${text%%=*}
    if [[ $text != [!/=]*=* ]]; then
        complain "The emulator's set takes only NAME=VALUE."
    elif [[ ${text#*=} ]]; then
        spellings[${name^^}]=${spellings[${name^^}]:-$name} values[${name^^}]=${text#*=}
    else
        name=${name^^}
        unset 'spellings[$name]' 'values[$name]'
    fi
}

run_command() {
    local first='^[@[:blank:]]*(("[^"]*"|[^"[:blank:]])+)' name rest trimmed path code
    [[ $1 =~ $first ]] || return
    name=${BASH_REMATCH[1]} rest=${1:${#BASH_REMATCH}} status=0
    trimmed=${rest#"${rest%%[![:blank:]]*}"}
    case ${name,,} in
        echo) [[ ${trimmed,,} == @(on|off)*( ) ]] || printf '%s\r\n' "${rest:1}" ;;
        echo.*) printf '%s\r\n' "${name:5}$rest" ;;
        set) set_variable "$trimmed" ;;
        call) run_command "$rest" ;;
        type)
            to_path "${trimmed%%+( )}"
            cat -- "$path" 2>/dev/null || complain 'The system cannot find the file specified.'
            ;;
        exit)
            code=$errorlevel
            if [[ $rest =~ (-?)0*([0-9]+) ]]; then code=${BASH_REMATCH[1]}${BASH_REMATCH[2]}; fi
            [[ ${trimmed,,} == /b* ]] && ((${#parameters[@]})) || finish "$code"
            errorlevel=$code returning=yes
            ;;
        if | for | goto | cd | setlocal | \(*) complain "The emulator's cmd.exe has no $name."; finish 255 ;;
        *) start "$name" "$rest" ;;
    esac
}

run_line() {
    local line=$1 command= redirections= operator= next path
    local text='^("[^"]*"?|[^"^&|<>[:blank:]]+|[[:blank:]]+)' comment='^[@[:blank:]]*(:|rem([[:blank:]]|$))'
    local redirection='^([012]?)(>>|>|<)(&[12]|[[:blank:]]*("[^"]*"|[^"&|<>[:blank:]]+))'
    expand
    if ((${#line} > 8191)); then complain 'The command line is too long.'; return; fi
    while [[ ! $returning ]]; do
        if [[ ! $command && ${line,,} =~ $comment ]]; then return; fi
        if [[ $line =~ $redirection ]]; then
            to_path "${BASH_REMATCH[4]}"
            if [[ $path ]]; then path=${path@Q}; else path=${BASH_REMATCH[3]}; fi
            redirections+=" ${BASH_REMATCH[1]}${BASH_REMATCH[2]}$path"
        elif [[ $line =~ ^\^(.?) ]]; then
            command+=${BASH_REMATCH[1]}
        elif [[ $line =~ $text ]]; then
            command+=$BASH_REMATCH
        elif [[ $line =~ ^(\&\&?|\|\||$)[[:blank:]]* ]]; then
            next=${BASH_REMATCH[1]} line=${line:${#BASH_REMATCH}}
            case $operator$status in
                '&&'[!0]* | '||0') ;;
                *) eval "{ run_command \"\$command\"; :; } $redirections" || status=1 errorlevel=1 ;;
            esac
            [[ $next ]] || return
            command= redirections= operator=$next
            continue
        else
            complain "The emulator's cmd.exe has no ${line:0:1} here."
            finish 255
        fi
        line=${line:${#BASH_REMATCH}}
    done
}

# Runs what follows /c in $1, and ends the process.
run_switches() {
    local switches='^([[:blank:]]*/[^cC][^[:blank:]/]*)*[[:blank:]]*/[cC][[:blank:]]*' line path
    parameters=() errorlevel=0
    [[ $1 =~ $switches ]] || { complain "The emulator's cmd.exe needs /c."; finish 1; }
    line=${1:${#BASH_REMATCH}}
    if [[ $line == \"*\"* ]]; then
        # The quotes stay if they are the only two, and hold the name of a file.
        to_path "${line%\"*}"
        [[ ${line//[!\"]/} == '""' && -f $path ]] || line=${line:1} line=${line%\"*}${line##*\"}
    fi
    run_line "$line"
    finish "$status"
}

case $1 in
    --line) run_line "$2" ;;
    --start) start "$2" "$3" ;;
    *)
        # Linux has taken the quotes away. They are put back where a word needs them.
        text=
        while (($#)) && [[ ${text,,} != *' /c' ]]; do text+=" $1"; shift; done
        line=
        for word; do
            if (($# > 1)) && [[ ! $word || $word == *' '* ]]; then word=\"$word\"; fi
            line+=${line:+ }$word
        done
        run_switches "$text \"$line\""
        ;;
esac
finish "$status"
