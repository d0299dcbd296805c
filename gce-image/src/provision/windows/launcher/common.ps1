# Windows PowerShell 5.1 runs these programs. $job holds what launcher/mod.rs sends.
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'

function Get-FullPath($path) {
    $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($path)
}

$stem = Get-FullPath $job.stem

function Start-Script($redirects) {
    # First, since the variables may change the PATH.
    $program = @(Get-Command $job.start.program -CommandType Application -ErrorAction SilentlyContinue)
    if (-not $program) { throw "$($job.start.program) is not on the PATH" }
    foreach ($variable in $job.start.variables) {
        $name, $value = $variable.Split([char[]]'=', 2)
        [Environment]::SetEnvironmentVariable($name, $value)
    }
    $env:GCE_IMAGE_SCRIPT = Get-FullPath $job.script
    if ($job.variables_file) { $env:GCE_IMAGE_VARS = Get-FullPath $job.variables_file }
    # cmd.exe takes the line from this variable, and expands only once.
    if ($job.start.line) { $env:GCE_IMAGE_LINE = [Environment]::ExpandEnvironmentVariables($job.start.line) }
    $info = New-Object Diagnostics.ProcessStartInfo
    $info.FileName = $program[0].Path
    $info.Arguments = $job.start.arguments
    $info.UseShellExecute = $false
    $info.RedirectStandardInput = $redirects
    $info.RedirectStandardOutput = $redirects
    $info.RedirectStandardError = $redirects
    try { $process = [Diagnostics.Process]::Start($info) }
    catch { throw "cannot start $($info.FileName): $($_.Exception.GetBaseException().Message)" }
    # The script may be emptying the folder already, and it runs whether or not this is noted.
    try { [IO.File]::WriteAllText("$stem.pid", "$($process.Id)") } catch {}
    $process
}

# Gives whether all is gone.
function Remove-Traces {
    $paths = @('pid', 'job', 'out', 'err', 'exit' | ForEach-Object { "$stem.$_" })
    $isClean = $true
    foreach ($path in $paths + $job.removes) {
        try {
            $path = Get-FullPath $path
            if ([IO.File]::Exists($path)) { [IO.File]::Delete($path) }
        } catch {
            $isClean = $false
            [Console]::Error.WriteLine("cannot remove ${path}: $($_.Exception.GetBaseException().Message)")
        }
    }
    try {
        if ($job.task -and (Get-ScheduledTask -TaskName $job.task -ErrorAction SilentlyContinue)) {
            Unregister-ScheduledTask -TaskName $job.task -Confirm:$false
        }
    } catch {
        $isClean = $false
        [Console]::Error.WriteLine("cannot remove the task $($job.task): $_")
    }
    $isClean
}
