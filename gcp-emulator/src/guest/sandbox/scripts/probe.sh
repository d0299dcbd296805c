# Tries each thing that a boot needs from the host, with a disk in the folder $1.

for tool in nsenter setsid pivot_root umount; do
    command -v "$tool" >/dev/null || { echo "$tool is not installed" >&2; exit 1; }
done
env --default-signal true

disk=$(mktemp -d "$1/gcp-emulator-probe.XXXXXX")
trap 'umount -n -l "$disk/usr" 2>/dev/null || true; rm -rf "$disk"' EXIT
cd "$disk"
mkdir upper work usr
mount -n -t overlay -o userxattr,volatile,lowerdir=/usr,upperdir=upper,workdir=work overlay usr
mount -n -t proc proc /proc

# Programs must run from the disk.
cp "$(command -v env)" usr/env
usr/env true
