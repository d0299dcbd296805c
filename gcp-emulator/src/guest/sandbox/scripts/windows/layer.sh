# Adds drive C:, the registry and Windows' programs to ./windows, which has PowerShell already.

umask 022
cd windows
mkdir -p c/Windows/Temp c/Windows/System32/Tasks c/Windows/System32/WindowsPowerShell c/Users \
    c/ProgramData 'c/Program Files' opt/windows/bin \
    'opt/windows/registry/SOFTWARE/Microsoft/Windows/CurrentVersion/Component Based Servicing'
ln -s c C:
ln -s c c:
ln -s /opt/windows/bin c/Windows/System32/WindowsPowerShell/v1.0
ln -s /opt/windows/bin/cmd c/Windows/System32/cmd.exe

cd opt/windows
# PowerShell's files are links to the host's, so none may be written to.
rm -f pwsh/profile.ps1
printf '%s' "$PROFILE_SCRIPT" >pwsh/profile.ps1
ln -s ../bin/powershell pwsh/powershell.exe

cd bin
printf '%s' "$CMD_SCRIPT" >cmd
printf '%s' "$POWERSHELL_SCRIPT" >powershell
printf '%s' "$REPORT_SCRIPT" >shutdown
chmod 755 cmd powershell shutdown
ln -s powershell pwsh
for name in net winrm gcesysprep gcesysprep.bat GCESysprep GCESysprep.bat; do ln -s shutdown $name; done
for name in cmd powershell pwsh shutdown net; do ln -s $name $name.exe; done
