# Has a scheduled task run task.ps1, and passes on its output and the script's exit code.
function Register-Task {
    $file = "$stem.job".Replace("'", "''")
    $source = "`$job = ConvertFrom-Json ([IO.File]::ReadAllText('$file')); . ([ScriptBlock]::Create(`$job.program))"
    $encoded = [Convert]::ToBase64String([Text.Encoding]::Unicode.GetBytes($source))
    $task = @{
        TaskName = $job.task
        Action = New-ScheduledTaskAction -Execute 'powershell.exe' -Argument "-NoProfile -NonInteractive -ExecutionPolicy Bypass -EncodedCommand $encoded"
        # By default a task has a low priority and a time limit.
        Settings = New-ScheduledTaskSettingsSet -Priority 4 -ExecutionTimeLimit ([TimeSpan]::Zero) -AllowStartIfOnBatteries -DontStopIfGoingOnBatteries
    }
    $user, $password = $job.account.Split([char[]]"`n", 2)
    if ($password) {
        $task += @{ User = $user; Password = $password; RunLevel = 'Highest' }
    } else {
        $task.Principal = New-ScheduledTaskPrincipal -UserId $user -LogonType ServiceAccount -RunLevel Highest
    }
    try { $null = Register-ScheduledTask @task } catch { throw "cannot make a task for ${user}: $_" }
}

function Invoke-Task {
    $running, $neverRan, $queued = 267009, 267011, 267045
    $stderr = [Console]::OpenStandardError()
    Save-File "$($job.stem).job" ([Text.Encoding]::UTF8.GetBytes($job.task_job)) 0 $false
    # While they are open, a script that empties the folder cannot delete them.
    $out, $err, $exit = 'out', 'err', 'exit' | ForEach-Object { [IO.File]::Open("$stem.$_", 'Create', 'ReadWrite', 'ReadWrite') }
    try {
        Register-Task
        Start-ScheduledTask -TaskName $job.task
        $child = 0
        $signOfLife = [Diagnostics.Stopwatch]::StartNew()
        for ($turn = 1; ; $turn++) {
            Start-Sleep -Milliseconds 100
            $hasEnded = $exit.Length -gt 0
            if (-not $child) {
                try { $child = [int][IO.File]::ReadAllText("$stem.pid") } catch {}
                if ($child -or $hasEnded) {
                    Write-Marker
                    # The run goes on, and a script that powers off leaves no password in the image.
                    try { Unregister-ScheduledTask -TaskName $job.task -Confirm:$false } catch {}
                }
            }
            $out.CopyTo($stdout)
            $err.CopyTo($stderr)
            if ($hasEnded) { return [int](New-Object IO.StreamReader $exit).ReadToEnd() }
            if ($turn % 20) { continue }
            if ($child) {
                if (Get-Process -Id $child -ErrorAction SilentlyContinue) { $signOfLife.Restart() }
                if ($signOfLife.Elapsed.TotalSeconds -gt 30) { throw 'the task was ended before the script' }
                continue
            }
            $result = (Get-ScheduledTaskInfo -TaskName $job.task).LastTaskResult
            if ($result -eq $running) { $signOfLife.Restart() }
            if ($result -in $running, $queued, $neverRan -and $signOfLife.Elapsed.TotalSeconds -lt 120) { continue }
            if ($exit.Length) { continue }
            $err.CopyTo($stderr)
            if ($result -eq $neverRan) { throw 'the task did not start: its user needs the right to log on as a batch job' }
            throw ('the task did not start the script: its result is 0x{0:X8}' -f $result)
        }
    } finally {
        $out, $err, $exit | ForEach-Object { $_.Dispose() }
    }
}
