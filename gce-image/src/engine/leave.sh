key=$1 user=$2 removal=$3 home=$4 status=0
mark='# Added by Google'

# The agent takes the line after each of its marks for its own, so the mark goes with the key.
without_key() {
    held=
    while IFS= read -r line || [ -n "$line" ]; do
        case $line in *"$key"*) held=; continue ;; esac
        [ -z "$held" ] || printf '%s\n' "$mark"
        held=
        if [ "$line" = "$mark" ]; then held=yes; else printf '%s\n' "$line"; fi
    done
    [ -z "$held" ] || printf '%s\n' "$mark"
    # Shields empty lines at the end from command substitution.
    echo .
}

for folder in "$home" /root /home/*; do
    file=$folder/.ssh/authorized_keys
    if [ -n "$key" ] && grep -qF -e "$key" "$file" 2>/dev/null; then
        # Written in place, which keeps the owner, the mode and the SELinux label.
        rest=$(without_key <"$file") && printf %s "${rest%.}" >"$file" || status=1
    fi
done

cd /
case $removal:$home in
    account:*) ! id "$user" >/dev/null 2>&1 || userdel -f -r "$user" || status=1 ;;
    home:/home/?*) rm -rf "$home" || status=1 ;;
    home:*) echo "$home is not under /home" >&2; status=1 ;;
esac
sync
exit $status
