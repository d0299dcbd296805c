#!/bin/sh
# shutdown, reboot, poweroff and halt. Process 1's stdout carries the request to the emulator.

name=${0##*/} request=poweroff minutes=0
case $name in
    reboot) request=reboot ;;
    shutdown) minutes=1 ;;
esac

for argument; do
    case $argument in
        -r | --reboot) request=reboot ;;
        -[hHPpf] | --halt | --poweroff | --force | --no-wall) ;;
        now) minutes=0 ;;
        +[0-9]* | [0-9] | [0-9][0-9]) minutes=${argument#+} ;;
        -* | [0-9]*:[0-9]*) echo "$name: the emulator's $name does not take $argument" >&2; exit 1 ;;
    esac
done

if [ "$minutes" != 0 ]; then
    setsid -f sh -c 'sleep "$1"m && echo "$2" >/proc/1/fd/1' "$name" "$minutes" $request \
        </dev/null >/dev/null 2>&1
    exit
fi

# Never returning makes the outcome certain: the connection drops with no exit status.
echo $request >/proc/1/fd/1
exec sleep infinity
