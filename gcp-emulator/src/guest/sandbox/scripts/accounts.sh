# Installs accounts. Each line of stdin is a user, that user's home, and one key.
# Keys that were installed this way before are removed; accounts and other keys stay.

mark='# Added by Google'
managed=/var/lib/google/google_users

if [ -f $managed ]; then
    while read -r home; do
        file=$home/.ssh/authorized_keys
        [ -f "$file" ] || continue
        others=$(while IFS= read -r line || [ -n "$line" ]; do
            if [ "$line" = "$mark" ]; then read -r _ || true; else printf '%s\n' "$line"; fi
        done <"$file")
        if [ -n "$others" ]; then printf '%s\n' "$others" >"$file"; else rm "$file"; fi
    done <$managed
else
    mkdir -p /var/lib/google
fi
: >$managed

has_entry() {
    while IFS=: read -r name _; do
        if [ "$name" = "$1" ]; then return 0; fi
    done <"$2"
    return 1
}

shell=$(command -v bash || echo /bin/sh)
while read -r user home key; do
    # A sandbox has one user id, which every account shares.
    has_entry "$user" /etc/passwd || echo "$user:x:0:0::$home:$shell" >>/etc/passwd
    has_entry "$user" /etc/group || echo "$user:x:0:" >>/etc/group
    [ -d "$home/.ssh" ] || mkdir -p -m 700 "$home/.ssh"
    (umask 077 && printf '%s\n' "$mark" "$key" >>"$home/.ssh/authorized_keys")
    echo "$home" >>$managed
done
