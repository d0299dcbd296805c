# Tells its process id, which is also its group's, and becomes cmd.exe for the line $1.

echo $$
umask 022
export USERNAME="$USER" USERPROFILE="/c/Users/$USER" OS=Windows_NT SystemDrive=C:
export SystemRoot=/c/Windows windir=/c/Windows TEMP=/c/Windows/Temp TMP=/c/Windows/Temp
export ProgramData=/c/ProgramData ProgramFiles='/c/Program Files' ComSpec=/opt/windows/bin/cmd.exe
export COMPUTERNAME="$(cut -c1-15 /etc/hostname | tr a-z A-Z)"
export PATH="/opt/windows/bin:$PATH" TMPDIR="$TEMP" WIDE_EXIT_CODE=/run/exit-code.$$
mkdir -p "$HOME" "$USERPROFILE" && cd "$USERPROFILE"
exec cmd --line "$1"
