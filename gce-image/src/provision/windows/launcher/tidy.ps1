# Ends a script that was cut off, and removes what it has left.
try {
    $process = Get-Process -Id ([int][IO.File]::ReadAllText("$stem.pid"))
    # A younger process has only inherited the number.
    if ($process.StartTime -le [IO.File]::GetLastWriteTime("$stem.pid").AddSeconds(1)) {
        try { $null = taskkill.exe /T /F /PID $process.Id } catch {}
        if (-not $process.HasExited) { $process.Kill() }
        $null = $process.WaitForExit(5000)
    }
} catch {}
if ($job.task) {
    try { Stop-ScheduledTask -TaskName $job.task } catch {}
}
# Windows deletes no file that a dying process still has open.
foreach ($try in 1..5) {
    if (Remove-Traces) { exit 0 }
    Start-Sleep -Seconds 1
}
exit 1
