# Runs a build's startup script, and tells the build how it ended. It writes only to /run, which
# is in memory. The lines above set: tag, folder, mark, interpreter, option and script.

attributes=http://metadata.google.internal/computeMetadata/v1/instance/guest-attributes/$tag
flavor='Metadata-Flavor: Google'

has() { command -v "$1" >/dev/null 2>&1; }

say() {
    printf '%s%s\n' "$tag" "$1" >>"$folder/log"
    printf '%s%s\n' "$tag" "$1"
}

# Sets the guest attribute $1 to the input.
publish() {
    if has curl; then
        curl -fs -m 10 --retry 2 --noproxy '*' -H "$flavor" -X PUT --data-binary @- "$attributes/$1"
    elif has wget; then
        wget -qO- -T 10 -t 3 --no-proxy --header "$flavor" --method PUT --body-data "$(cat)" "$attributes/$1"
    fi >/dev/null 2>&1
}

recall() {
    if has curl; then
        curl -fs -m 10 --retry 2 --noproxy '*' -H "$flavor" "$attributes/$1"
    elif has wget; then
        wget -qO- -T 10 -t 3 --no-proxy --header "$flavor" "$attributes/$1"
    fi 2>/dev/null
}

report() {
    say " exit $1."
    # Said again, in case a kernel message cut the line or the agent's log skips the serial port.
    (sleep 5 && echo "$tag exit $1." >/dev/console) </dev/null >/dev/null 2>&1 &
    exit "$1"
}

finish() {
    tail -c 65536 "$folder/log" | publish output
    printf %s "$1" | publish exit
    report "$1"
}

# Tags each line. It ends with the script, though a daemon may hold the pipe for longer.
relay() {
    LC_ALL=C
    while IFS= read -r line; do
        text=${line%"$tag end"}
        if [ "$text" = "$line" ] || [ -n "$text" ]; then say "| $text"; fi
        [ "$text" = "$line" ] || break
    done
    exec 4<&0
    cat <&4 &
}

is_going_down() {
    if [ -d /run/systemd/system ]; then
        [ "$(systemctl is-system-running 2>/dev/null)" = stopping ]
    else
        case $(runlevel 2>/dev/null) in *\ [06]) ;; *) false ;; esac
    fi
}

[ ! -e "$mark" ] || exit 0
(umask 022 && mkdir -p "$folder" && : >>"$folder/log") || finish 125
code=$(recall exit)
case $code in [0-9] | [0-9][0-9] | [0-9][0-9][0-9]) report "$code" ;; esac

say " begin."
printf yes | publish begun
rm -f "$folder/pipe"
(umask 077 && printf %s "$script" >"$folder/script" && mkfifo "$folder/pipe") || finish 125

# The interpreter is named, since /run is often mounted noexec. Without one, the agent takes bash.
if [ -z "$interpreter" ]; then interpreter=$(command -v bash) || interpreter=/bin/sh; fi
set -- "$interpreter" ${option:+"$option"} "$folder/script"
# A script that signals its own process group must not end the wrapper.
if has setsid; then set -- setsid "$@"; fi

relay <"$folder/pipe" &
exec 3>"$folder/pipe"
(exec "$@") </dev/null >&3 2>&3 3>&-
code=$?
echo "$tag end" >&3
exec 3>&-
wait $!
rm -f "$folder/script" "$folder/pipe"

# A script that a shutdown ends has not finished. The signal may reach it before the wrapper.
if [ "$code" -gt 128 ]; then sleep 2; fi
if is_going_down; then exit 75; fi
finish "$code"
