#!/bin/sh
# Every account of a sandbox is user 0 already, so this only sets the environment as sudo does.

user=root keep= shell= login=
refuse() { echo "sudo: $1" >&2; exit 1; }

while [ $# -gt 0 ]; do
    option=$1
    case $option in
        --) shift; break ;;
        -u | --user) user=${2:?}; shift ;;
        -u?*) user=${option#-u} ;;
        --user=*) user=${option#*=} ;;
        -g | -p) shift ;;
        -E | --preserve-env | --preserve-env=*) keep=yes ;;
        -s | --shell) shell=yes ;;
        -i | --login) shell=yes login=yes ;;
        -v | --validate) exit 0 ;;
        -[HknS] | --set-home | --non-interactive | --stdin) ;;
        -[!-]?*) shift; set -- "${option%"${option#-?}"}" "-${option#-?}" "$@"; continue ;;
        -*) refuse "the emulator's sudo has no option $option" ;;
        *) break ;;
    esac
    shift
done

home=
while IFS=: read -r name _ _ _ _ folder _; do
    if [ "$name" = "$user" ]; then home=$folder; fi
done </etc/passwd
[ -n "$home" ] || refuse "unknown user $user"

if [ -n "$login" ]; then cd "$home" || exit; fi
if [ $# -eq 0 ]; then
    [ -n "$shell" ] || refuse "no command given"
    set -- "${SHELL:-/bin/sh}"
elif [ -n "$shell" ]; then
    set -- "${SHELL:-/bin/sh}" -c '"$@"' sudo "$@"
fi

set -- PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    USER="$user" LOGNAME="$user" SUDO_USER="${USER:-root}" "$@"
if [ -n "$keep" ]; then exec env "$@"; fi
exec env -i HOME="$home" SHELL="${SHELL:-/bin/sh}" LANG="${LANG:-C}" TAR_OPTIONS=--no-same-owner "$@"
