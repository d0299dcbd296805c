# Stand-ins for the parts of Windows that provisioning scripts rely on.

$null = New-PSDrive -Name C -PSProvider FileSystem -Root /c -Scope Global
$null = New-PSDrive -Name HKLM -PSProvider FileSystem -Root /opt/windows/registry -Scope Global

# Linux keeps 8 bits of an exit code, so a wider one is also left in a file.
$null = Register-EngineEvent PowerShell.Exiting -SupportEvent -Action {
    $hidden = [Reflection.BindingFlags]'NonPublic, Instance'
    $console = $Host.GetType().GetProperty('ExternalHost', $hidden).GetValue($Host)
    $code = $console.GetType().GetField('_exitCodeFromRunspace', $hidden).GetValue($console)
    if ($code -lt 0 -or $code -gt 255) { [IO.File]::WriteAllText($env:WIDE_EXIT_CODE, "$code`n") }
}

$ExecutionContext.InvokeCommand.PreCommandLookupAction = {
    param($name, $lookup)
    if ($name -match '[\\/].*\.(cmd|bat)$') {
        $lookup.CommandScriptBlock = { cmd /c call $name @args }.GetNewClosure()
    }
}

function Get-CimInstance {
    [CmdletBinding()] param([ValidateSet('Win32_OperatingSystem')] $ClassName)
    # Each boot writes this file.
    [pscustomobject]@{ LastBootUpTime = [IO.File]::GetLastWriteTime('/etc/hostname') }
}

function Restart-Computer { [CmdletBinding()] param([switch] $Force) shutdown /r /t 0 }
function Stop-Computer { [CmdletBinding()] param([switch] $Force) shutdown /s /t 0 }

function New-ScheduledTaskAction {
    [CmdletBinding()] param([Parameter(Mandatory)] $Execute, $Argument, $WorkingDirectory = '/c/Windows/System32')
    [pscustomobject]@{ Execute = $Execute; Arguments = $Argument; WorkingDirectory = $WorkingDirectory }
}

function New-ScheduledTaskPrincipal {
    [CmdletBinding()] param([Parameter(Mandatory)] $UserId, $LogonType, $RunLevel)
    [pscustomobject]@{ UserId = $UserId }
}

function New-ScheduledTaskSettingsSet { [pscustomobject]@{} }

# A task is a folder with its definition, the id of its process, and its result.
function Find-TaskFolder($TaskName) {
    $folder = "/c/Windows/System32/Tasks/$TaskName"
    if ([IO.Directory]::Exists($folder)) { return $folder }
    Write-Error "No MSFT_ScheduledTask objects found with property 'TaskName' equal to '$TaskName'."
}

function Register-ScheduledTask {
    [CmdletBinding(DefaultParameterSetName = 'User')]
    param(
        [Parameter(Mandatory, Position = 0)] $TaskName, [Parameter(Mandatory)] $Action,
        $Settings, $Description, [switch] $Force,
        [Parameter(ParameterSetName = 'Principal')] $Principal,
        [Parameter(ParameterSetName = 'User')] $User = $env:USERNAME,
        [Parameter(ParameterSetName = 'User')] $Password,
        [Parameter(ParameterSetName = 'User')] $RunLevel
    )
    if ($Principal) { $User = $Principal.UserId }
    $folder = [IO.Directory]::CreateDirectory("/c/Windows/System32/Tasks/$TaskName").FullName
    $directory = Convert-Path -LiteralPath $Action.WorkingDirectory
    $definition = $User.Split('\')[-1], $directory, $Action.Execute, "$($Action.Arguments)"
    [IO.File]::WriteAllLines("$folder/definition", [string[]]$definition)
    Get-ScheduledTask $TaskName
}

function Start-ScheduledTask {
    [CmdletBinding()] param([Parameter(ValueFromPipelineByPropertyName)] $TaskName)
    if (-not ($folder = Find-TaskFolder $TaskName)) { return }
    [IO.File]::Delete("$folder/process")
    [IO.File]::WriteAllText("$folder/result", '267009')
    $run = 'echo $$ >"$0/process"; export USERNAME="$1"; cd "$2" && cmd --start "$3" "$4"
        echo $? >"$0/ended"; mv "$0/ended" "$0/result"'
    $detach = 'exec setsid -f sh -c "$@" </dev/null >/dev/null 2>&1'
    $definition = [IO.File]::ReadAllLines("$folder/definition")
    sh -c $detach task $run $folder @definition
}

function Stop-ScheduledTask {
    [CmdletBinding()] param([Parameter(ValueFromPipelineByPropertyName)] $TaskName)
    if ((Get-ScheduledTask $TaskName).State -ne 'Running') { return }
    $folder = Find-TaskFolder $TaskName
    sh -c 'until [ -s "$0" ]; do sleep 0.01; done; kill -s KILL -- "-$(cat "$0")"' "$folder/process"
    [IO.File]::WriteAllText("$folder/result", '267014')
}

# 267009 says that the task is running, 267011 that it has not run, and 267014 that it was stopped.
function Get-ScheduledTaskInfo {
    [CmdletBinding()] param([Parameter(ValueFromPipelineByPropertyName)] $TaskName)
    if (-not ($folder = Find-TaskFolder $TaskName)) { return }
    $result = if ([IO.File]::Exists("$folder/result")) { [IO.File]::ReadAllText("$folder/result") } else { 267011 }
    [pscustomobject]@{ TaskName = $TaskName; LastTaskResult = [uint32]$result }
}

function Get-ScheduledTask {
    [CmdletBinding()] param($TaskName = '*')
    $names = if ($TaskName.Contains('*')) {
        [IO.Directory]::GetDirectories('/c/Windows/System32/Tasks', $TaskName) | Split-Path -Leaf
    } else { $TaskName }
    foreach ($name in $names) {
        if (-not ($info = Get-ScheduledTaskInfo $name)) { continue }
        $state = if ($info.LastTaskResult -eq 267009) { 'Running' } else { 'Ready' }
        [pscustomobject]@{ TaskName = $name; State = $state }
    }
}

function Unregister-ScheduledTask {
    [CmdletBinding(SupportsShouldProcess)] param([Parameter(ValueFromPipelineByPropertyName)] $TaskName)
    if ($folder = Find-TaskFolder $TaskName) { [IO.Directory]::Delete($folder, $true) }
}
