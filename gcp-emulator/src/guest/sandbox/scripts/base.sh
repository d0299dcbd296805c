# Builds ./base, the layer that lies between the host's system folders and every disk.
# The arguments are the folders to make writable: the host's own belong to a user whom a sandbox
# does not know, but a folder takes its owner from the highest layer that has it.

umask 022
mkdir base stage
cd base
mkdir -p -- "$@" boot dev/shm etc/cron.d etc/default etc/profile.d etc/ssh etc/ssl etc/sudoers.d \
    etc/sysctl.d etc/systemd/system home media mnt opt proc root run srv sys tmp usr/local/bin \
    var/cache var/lib/google var/log var/tmp
chmod 1777 var/tmp
ln -s ../run var/run

for folder in /bin /sbin /lib /lib32 /lib64 /libx32; do
    if [ -L "$folder" ]; then cp -P "$folder" .; fi
done

# Of the host's /etc, only what programs need in order to start. None of it is secret.
cp -RP /etc/alternatives /etc/ld.so.cache /etc/ld.so.conf* /etc/debian_version /etc/protocols \
    /etc/services etc 2>/dev/null || true
cp -L /etc/os-release etc 2>/dev/null || true

shell=$(command -v bash || echo /bin/sh)
echo "$shell" >etc/shells
printf '%s\n' "root:x:0:0:root:/root:$shell" 'nobody:x:65534:65534::/nonexistent:/bin/false' >etc/passwd
printf '%s\n' 'root:x:0:' 'nogroup:x:65534:' >etc/group
printf '%s: files\n' passwd group hosts >etc/nsswitch.conf
ln -s ../proc/self/mounts etc/mtab
: >var/lib/google/google_users

touch dev/null dev/zero dev/full dev/random dev/urandom
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr
ln -s /proc/1/fd/2 dev/console
ln -s console dev/ttyS0

bin=.$(realpath /usr/bin)
sbin=.$(realpath /sbin)
printf '%s' "$SUDO_SCRIPT" >"$bin/sudo"
printf '%s' "$SHUTDOWN_SCRIPT" >"$sbin/shutdown"
printf '%s' "$CURL_SCRIPT" >usr/local/bin/curl
chmod 755 "$bin/sudo" "$sbin/shutdown" usr/local/bin/curl
for name in reboot poweroff halt; do ln -s shutdown "$sbin/$name"; done
if ! command -v hostname >/dev/null; then
    printf '#!/bin/sh\ncat /etc/hostname\n' >"$bin/hostname"
    chmod 755 "$bin/hostname"
fi
