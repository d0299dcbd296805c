# Process 1 of a sandbox: boots the disk in folder $1, with host name $2 and boot id $3.
# $4 lists the layers below its root folder.
# It says "ready" on stdout, which then carries power requests. Stderr is the serial console.
# It ends when stdin does, and the kernel then ends every other process.

umask 022
disk=$1
guest=stage/mnt

system=usr
for folder in bin sbin lib lib32 lib64 libx32; do
    if [ -d "/$folder" ] && [ ! -L "/$folder" ]; then system="$system $folder"; fi
done

# Whatever a disk has at a mount point goes, so that no link of its can redirect a mount.
stale=$disk/work
for folder in $system dev proc run tmp; do stale="$stale $disk/files/root/$folder"; done
layers=
for layer in root $system; do layers="$layers $disk/files/$layer $disk/work/$layer"; done
rm -rf $stale
mkdir -p $layers
echo "$3" >"$disk/boot_id"

overlay() {
    echo "overlay $1 overlay userxattr,volatile,lowerdir=$2,upperdir=$disk/files/$3,workdir=$disk/work/$3"
}
{
    echo "base stage none bind"
    echo "proc stage/proc proc defaults"
    overlay $guest "$4" root
    for folder in $system; do
        echo "/$folder stage/$folder none bind,ro"
        overlay "$guest/$folder" "base/$folder:/$folder" "$folder"
    done
    for device in null zero full random urandom; do
        echo "/dev/$device $guest/dev/$device none bind"
    done
    echo "tmp $guest/tmp tmpfs mode=1777"
    echo "shm $guest/dev/shm tmpfs mode=1777"
    echo "run $guest/run tmpfs mode=755,noexec"
    echo "proc $guest/proc proc defaults"
    echo "$disk/boot_id $guest/proc/sys/kernel/random/boot_id none bind"
} >"$disk/fstab"
mount --no-mtab --no-canonicalize --all --fstab "$disk/fstab"

hostname "$2" 2>/dev/null || true
ip link set lo up 2>/dev/null || true

# The host's root is let go of from a stage that has only the host's own programs. A disk may have
# replaced any program, so none of its runs before that.
cd stage
pivot_root . .
umount --no-mtab --no-canonicalize --lazy .
cd /mnt
pivot_root . .
umount --no-mtab --no-canonicalize --lazy .
cd /

echo "$2" >/etc/hostname
if [ ! -e /etc/hosts ]; then printf '127.0.0.1 localhost\n::1 localhost\n' >/etc/hosts; fi

# Waiting for a child, rather than reading, is what makes the shell reap orphans.
exec setsid sh -c 'echo ready; until (trap "" TERM; read -r _; exit 0); do :; done' init
