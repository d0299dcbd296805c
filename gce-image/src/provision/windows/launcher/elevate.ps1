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
    $neverRan = 267011
    $stderr = [Console]::OpenStandardError()
    Save-File "$($job.stem).job" ([Text.Encoding]::UTF8.GetBytes($job.task_job)) 0 $false
    # While they are open, a script that empties the folder cannot delete them.
    $out, $err, $exit = 'out', 'err', 'exit' | ForEach-Object { [IO.File]::Open("$stem.$_", 'Create', 'ReadWrite', 'ReadWrite') }
    try {
        Register-Task
        Start-ScheduledTask -TaskName $job.task
        $clock = [Diagnostics.Stopwatch]::StartNew()
        $hasStarted = $false
        $isOver = $false
        for ($turn = 1; -not $isOver; $turn++) {
            Start-Sleep -Milliseconds 100
            # Asking the scheduler is slow, so that is done seldom until the script has ended.
            if (($exit.Length -or $turn % 20 -eq 0) -and "$((Get-ScheduledTask -TaskName $job.task).State)" -ne 'Running') {
                $result = (Get-ScheduledTaskInfo -TaskName $job.task).LastTaskResult
                $isPending = $result -in $neverRan, 267009, 267045
                $isOver = $exit.Length -or -not $isPending -or $clock.Elapsed.TotalSeconds -gt 120
            }
            if (-not $hasStarted -and ($exit.Length -or [IO.File]::Exists("$stem.pid"))) {
                $hasStarted = $true
                Write-Marker
            }
            $out.CopyTo($stdout)
            $err.CopyTo($stderr)
        }
        if ($exit.Length) { return [int](New-Object IO.StreamReader $exit).ReadToEnd() }
        if ($result -eq $neverRan) { throw 'the task did not start: its user needs the right to log on as a batch job' }
        throw ('the task ended before the script did, with result 0x{0:X8}' -f $result)
    } finally {
        $out, $err, $exit | ForEach-Object { $_.Dispose() }
    }
}
